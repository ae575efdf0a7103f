// What identifies, names and finds a row of a snapshot. The host's rows have no cgroup.

import {describeNote} from './vocabulary.js';

// A PMU's name has no slash and a cgroup's begins with one.
export const keyOf = ({cgroup = '', pmu}) => pmu + cgroup;

export function nameOf({cgroup, labels = {}}) {
  if (!cgroup) return 'Host';
  if (cgroup === '/') return '/ (the remainder)';
  return [labels.pod, labels.container].filter(Boolean).join(' / ') ||
    cgroup.slice(cgroup.lastIndexOf('/') + 1);
}

export const labelsOf = (row) => Object.entries(row.labels ?? {}).filter(([, value]) => value);

// Why a row has no shares, in one line.
export function whyNoShares({notes}) {
  const note = notes.find((text) => !/^no (?!level1)\S+: /.test(text));
  return note ? describeNote(note) : 'Not measured';
}

// The rows that hold every word of the search in their path, PMU or labels.
export function search(rows, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return rows;
  return rows.filter((row) => {
    const labels = labelsOf(row).map(([name, value]) => `${name}=${value}`);
    const all = [row.cgroup, nameOf(row), `pmu=${row.pmu}`, ...labels].join(' ').toLowerCase();
    return words.every((word) => all.includes(word));
  });
}
