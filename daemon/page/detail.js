// Everything that is known about the chosen row.

import {noteList, shareLine, stalls, stats} from './bars.js';
import {charts} from './charts.js';
import {el} from './dom.js';
import * as format from './format.js';
import {labelsOf, nameOf} from './rows.js';
import {sharesOf, titleOf} from './vocabulary.js';

function breakdown({level1, level2 = {}}) {
  return level1 && el('div', {class: 'breakdown'},
    el('h3', {}, 'Shares of all slots'),
    sharesOf(level1).map(({name, title, share, parts}) => [
      shareLine(title, share, name),
      parts.filter((part) => part in level2)
        .map((part) => shareLine(titleOf(part), level2[part], name, 'part')),
    ]));
}

function level2Hint({cgroup, level1, level2, notes}, {source}) {
  if (!level1 || level2 || notes.some((note) => /level ?2/.test(note))) return undefined;
  if (source === 'replay') return el('p', {class: 'soft'}, 'The replay has no level 2 here.');
  return el('p', {class: 'soft'},
    'Level 2 is not counted here. ', el('code', {}, '--level 2'), ' counts it everywhere',
    cgroup && [', and ', el('code', {}, 'topdownctl focus'), ' for one cgroup for a while'], '.');
}

function pairs(title, entries) {
  return entries.length > 0 && el('div', {}, el('h3', {}, title), el('dl', {class: 'pairs'},
    entries.map(([name, value]) => el('div', {}, el('dt', {}, name), el('dd', {}, value)))));
}

const metrics = (title, values = {}) =>
  pairs(title, Object.entries(values).map(([name, value]) => [name, format.significant(value)]));

function subtitle({cgroup}) {
  if (!cgroup) return 'All work on the CPUs of this PMU';
  return cgroup === '/' ?
    'Work that no other row holds, such as kernel threads. It is not the total.' : cgroup;
}

// `row` is absent when the chosen one is not in the snapshot, and `history` if it never was.
export function detail({key, row, history, snapshot, pointer}) {
  if (!key) return el('p', {class: 'soft'}, 'Choose a cgroup to see its details and history.');
  const slash = key.includes('/') ? key.indexOf('/') : key.length;
  const which = row ?? {pmu: key.slice(0, slash), cgroup: key.slice(slash)};
  return [
    el('div', {},
      el('h2', {}, el('bdi', {}, nameOf(which)),
        snapshot.host.length > 1 && el('span', {class: 'tag'}, which.pmu)),
      el('p', {class: 'path soft'}, subtitle(which))),
    el('div', {class: 'now'}, row ?
      [stats(row), breakdown(row), stalls(row), noteList(row.notes, row.level1),
        level2Hint(row, snapshot)] :
      noteList(['this cgroup is not in the last interval'])),
    history && charts(history, pointer),
    row && [
      metrics('Metrics', row.metrics),
      metrics('Metrics over the focus so far', row.focus_metrics),
      pairs('Labels', labelsOf(row)),
    ],
  ];
}
