// The API's names, in words for people. Each category's colour is in figures.css.

export const CATEGORIES = [
  {
    name: 'retiring', title: 'Retiring', short: 'Retiring',
    meaning: 'Useful work',
    parts: ['light_operations', 'heavy_operations'],
  },
  {
    name: 'bad_speculation', title: 'Bad speculation', short: 'Bad spec',
    meaning: 'Work thrown away after a wrong guess',
    parts: ['branch_mispredicts', 'machine_clears'],
  },
  {
    name: 'frontend_bound', title: 'Frontend bound', short: 'Frontend',
    meaning: 'Waiting to fetch or decode code',
    parts: ['fetch_latency', 'fetch_bandwidth'],
  },
  {
    name: 'backend_bound', title: 'Backend bound', short: 'Backend',
    meaning: 'Waiting for data or execution units',
    parts: ['memory_bound', 'core_bound', 'resource_bound'],
  },
  {
    name: 'smt_contention', title: 'SMT contention', short: 'SMT',
    meaning: "Given to the core's other thread",
    parts: [],
  },
];

export const STAGES = ['frontend', 'backend'];

const REASONS = {
  no_pmu: 'this machine has no hardware counters',
  no_permission: 'the daemon may not use the counters',
  no_events: 'this CPU lacks the events',
  no_fit: 'the events do not fit the counters',
  dead_counters: 'the counters count nothing',
  implausible: 'the counts are not believable',
  pmu_busy: 'another tool holds the counters',
  disabled: 'it is switched off',
};

const SUBJECTS = {level1: 'top-down shares', level2: 'level 2'};

// A name that begins the text, such as an event's, keeps its spelling.
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z]*([ ,]|$))/, (first) => first.toUpperCase());

export const titleOf = (name) => sentence(name.replaceAll('_', ' '));

export const subjectOf = ({what}) => SUBJECTS[what] ?? what;

export const describeMissing = ({what, reason}) =>
  `No ${subjectOf({what})}: ${REASONS[reason] ?? reason}`;

// A note about something missing reads "no WHAT: REASON".
export function describeNote(note) {
  const [, what, reason] = /^no (\S+): (.*)$/s.exec(note) ?? [];
  return what ? describeMissing({what, reason}) : sentence(note);
}

// The categories that a row has, in their fixed order, each with its share.
export const sharesOf = (level1 = {}) => CATEGORIES
  .filter(({name}) => name in level1)
  .map((category) => ({...category, share: level1[category.name]}));

export const largestOf = (level1) => sharesOf(level1).sort((a, b) => b.share - a.share)[0];
