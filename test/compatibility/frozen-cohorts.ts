// What each cohort of the frozen data is, as its users know it.
import { createHmac } from 'node:crypto';
import { EMAILS, ERASED, HASH_KEY, JOINED, NEWER, OLDER, OLDEST } from './frozen-data.js';

/** Lists of ids are as a source gives them. `membersOf` says what the cohort makes of one. */
const USUAL = {
  state: 'live',
  groupType: 'User',
  /** What each of its versions held, oldest first. The last is live. */
  versions: [OLDER, NEWER],
  /** A source that it already equals, once any unfinished move is done. */
  same: NEWER,
  /** Where a rollback leads. */
  undone: OLDER,
  pinnedIn: [],
  pinnedOut: [],
  /** For an unfinished move, where GC leads. */
  finished: undefined,
};
const HALF = { state: 'failed', versions: [OLDER], finished: NEWER };
const ROLLED_BACK = { state: 'paused', versions: [OLDER, NEWER, OLDER], same: OLDER, undone: NEWER };
const WITH_TESTER = [...NEWER, 'tester'];

const FORMAT_1 = {
  adopted: {},
  damaged: { state: 'failed' },
  'half-applied': HALF,
  live: {},
  paused: { state: 'paused' },
  'rolled-back': ROLLED_BACK,
};

const FORMAT_2 = {
  deleted: { state: 'paused', versions: [], same: undefined, undone: undefined },
  // Both of its exports also had the erased id.
  erased: { versions: [[...OLDER, ERASED], [...NEWER, ERASED], NEWER], same: [...NEWER, ERASED] },
  'half-applied': HALF,
  // GC was killed too, while it finished the move.
  'half-finished': HALF,
  // Killed while applying pins, with a push waiting for its turn.
  'half-pinned': { ...HALF, pinnedIn: JOINED, same: undefined, undone: undefined },
  // Killed while applying a push, with a pin waiting for its turn.
  'half-pushed': { ...HALF, pinnedIn: ['tester'], same: undefined, undone: undefined },
  hashed: {
    groupType: 'Email',
    versions: [EMAILS.slice(0, 1), EMAILS],
    same: EMAILS,
    undone: EMAILS.slice(0, 1),
  },
  'held-export': { state: 'held' },
  'held-list': { state: 'held' },
  history: { versions: [OLDEST, OLDER, NEWER] },
  pinned: {
    versions: [OLDER, NEWER, WITH_TESTER, WITH_TESTER.filter((id) => id !== 'user-15')],
    pinnedIn: ['tester'],
    pinnedOut: ['user-15'],
  },
  pushed: {},
  'rolled-back': ROLLED_BACK,
  // Its waiting push leads to NEWER.
  waiting: { state: 'paused', versions: [OLDEST, OLDER], same: OLDER, undone: OLDEST },
};

export const COHORTS = [FORMAT_1, FORMAT_2].flatMap((cohorts, at) =>
  Object.entries(cohorts).map(([cohort, facts]) => ({ ...USUAL, ...facts, cohort, format: at + 1 })),
);

export function storedIds({ groupType }, ids) {
  const hash = (id) => createHmac('sha256', HASH_KEY).update(id.toLowerCase()).digest('hex').slice(0, 32);
  return ids.map((id) => (groupType === 'Email' ? hash(id) : id)).sort();
}

export function liveMembers(row) {
  return storedIds(row, row.versions.at(-1) ?? []);
}

export function membersOf(row, content) {
  const ids = [...new Set([...content, ...row.pinnedIn])];
  return storedIds(
    row,
    ids.filter((id) => id !== ERASED && !row.pinnedOut.includes(id)),
  );
}
