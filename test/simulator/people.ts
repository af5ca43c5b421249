// The eight people whom schedules are about. A schedule names them by letter, and the oracle by bit.
import { createHmac } from 'node:crypto';

/** One bit for each person. */
export type People = number;

export const LETTERS = 'abcdefgh'.split('');
export const EVERYONE: People = 2 ** LETTERS.length - 1;

export const GROUP_TYPES = ['User', 'Hashed'] as const;
export type GroupType = (typeof GROUP_TYPES)[number];

export const HASH_KEY = 'the hash key of the simulator, which is long enough';

/** The first two share a bucket, as do the next two, so that a bucket can change in part. */
const IDS = ['Ann-1', 'Bob-124', 'Cat-1', 'Dan-430', 'Eve-1', 'Fay-1', 'Gus-1', 'Hal-1'];

const STORED_IDS: Readonly<Record<GroupType, readonly string[]>> = {
  User: IDS,
  Hashed: IDS.map((id) => createHmac('sha256', HASH_KEY).update(id.toLowerCase()).digest('hex').slice(0, 32)),
};

export function named(letters = ''): People {
  return among(LETTERS, letters.split(''));
}

export function lettersOf(people: People): string {
  return select(LETTERS, people).join('');
}

export function idsOf(people: People): string[] {
  return select(IDS, people);
}

export function storedIdsOf(people: People, groupType: GroupType): string[] {
  return select(STORED_IDS[groupType], people);
}

export function withStoredIds(ids: readonly string[], groupType: GroupType): People {
  return among(STORED_IDS[groupType], ids);
}

export function countOf(people: People): number {
  return lettersOf(people).length;
}

function select(names: readonly string[], people: People): string[] {
  return names.filter((_, bit) => people & (1 << bit));
}

function among(names: readonly string[], wanted: readonly string[]): People {
  const stranger = wanted.find((name) => !names.includes(name));
  if (stranger !== undefined) throw new Error(`Nobody is called ${stranger}.`);
  return wanted.reduce((people, name) => people | (1 << names.indexOf(name)), 0);
}
