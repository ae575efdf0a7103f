// The table's columns: which there are, how each sorts, and what its cells hold.

import {describeShares, plainBar, stackedBar, swatch} from './bars.js';
import {el} from './dom.js';
import * as format from './format.js';
import {labelsOf, nameOf, whyNoShares} from './rows.js';
import {CATEGORIES, STAGES, sentence} from './vocabulary.js';

function nameCell(row, {severalPmus}) {
  const name = nameOf(row);
  const labels = labelsOf(row).filter(([label, value]) =>
    !['pod', 'pod_uid', 'container'].includes(label) && value !== name);
  const tag = (label, value) => el('bdi', {class: 'tag', title: `${label}=${value}`}, value);
  return [
    el('div', {}, severalPmus && tag('pmu', row.pmu), el('bdi', {class: 'name'}, name)),
    el('div', {class: 'soft', title: row.cgroup},
      labels.map(([label, value]) => tag(label, value)),
      el('bdi', {}, row.cgroup === '/' ? 'work that no other row holds' : row.cgroup)),
  ];
}

function slotsCell(row) {
  if (row.level1) return el('div', {title: describeShares(row.level1)}, stackedBar(row.level1));
  return el('div', {class: 'soft', title: whyNoShares(row)}, whyNoShares(row));
}

const figure = (id, title, value, text, more) =>
  ({id, title, value, kind: 'figure', cell: (row) => text(value(row)), ...more});

// A column with a `value` is sortable, and shown once some row has had that value.
const COLUMNS = [
  {id: 'name', title: 'Cgroup', kind: 'name', value: nameOf, cell: nameCell},
  figure('cpus', 'CPUs', (row) => row.cpus, (cpus) => format.decimal(cpus, 3),
    {kind: 'figure main'}),
  {id: 'slots', title: 'Pipeline slots', kind: 'picture', cell: slotsCell},
  {
    id: 'load', title: 'Share of busy CPU time', kind: 'picture',
    cell: (row, {busyCpus}) => busyCpus > 0 && row.cpus !== undefined && el('div', {class: 'load'},
      plainBar(row.cpus / busyCpus, 'unmeasured'), format.percent(row.cpus / busyCpus)),
  },
  ...CATEGORIES.map(({name, title, short}) => figure(name, title, (row) => row.level1?.[name],
    format.percent, {heading: () => [swatch(name), short]})),
  ...STAGES.map((stage) => figure(`${stage}_stalls`, `${sentence(stage)} stalled cycles`,
    (row) => row.stalled?.[stage], format.percent, {kind: 'figure wide'})),
  figure('ipc', 'IPC', (row) => row.ipc, format.decimal, {kind: 'figure slim'}),
  figure('coverage', 'Coverage', (row) => row.coverage, (share) => format.percent(share, 0),
    {kind: 'figure minor'}),
];

// Columns stay once they have come, so that a quiet interval does not rearrange the table.
export function columnsFor(rows, earlier) {
  const shown = COLUMNS.filter((column) => column.id === 'name' || (column.value &&
    (earlier.includes(column) || rows.some((row) => column.value(row) !== undefined))));
  const picture = shown.some(({id}) => id === 'retiring') ? 'slots' : 'load';
  return COLUMNS.filter((column) => column.id === picture || shown.includes(column));
}

const collator = new Intl.Collator('en', {numeric: true});

// Rows without the value come last in both directions: absent is not zero.
export function sorted(rows, {value}, descending) {
  const pairs = rows.map((row) => [value(row), row]);
  pairs.sort(([a], [b]) => {
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (typeof a === 'string' ? collator.compare(a, b) : a - b) * (descending ? -1 : 1);
  });
  return pairs.map(([, row]) => row);
}
