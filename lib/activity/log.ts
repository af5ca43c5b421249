// A log is one hash, apart from the record, so that it outlasts a delete. With no cohort, it is the prefix's own.

import { inBatches } from '../contract/batches.js';
import { command } from '../redis/commands.js';
import { Scripts } from '../redis/scripts.js';
import type { Store } from '../store/store.js';
import { swapCommand, swapFields } from '../store/swap.js';
import type { ActivityEntry } from './schema.js';

/** The limit is for each action, so that frequent pins do not push out a rollback. */
const MOST_OF_AN_ACTION = 200;
const TRIM_EVERY = 20;
const ENTRIES_AT_ONCE = 200;
const ENTRY = 'entry:';

const scripts = new Scripts<'append-activity'>(import.meta.url);

export type Deed = Pick<ActivityEntry, 'action' | 'by' | 'reason' | 'detail'>;

/** Times are milliseconds on the clock of the server that holds the log. */
export interface StoredEntry {
  readonly name: string;
  readonly time: number;
  readonly last: number;
  readonly count: number;
  readonly token: string;
  readonly deed: Deed;
}

/** append-activity.lua explains the names. It gives whether the entry is new, and then it is on the replicas. */
export async function appendEntry(
  store: Store,
  cohort: string | undefined,
  { name, token, deed, folds }: Pick<StoredEntry, 'name' | 'token' | 'deed'> & { readonly folds: boolean },
): Promise<boolean> {
  const key = keyOf(store, cohort);
  const append = scripts.command(
    'append-activity',
    key,
    name,
    token,
    JSON.stringify(deed),
    folds ? 'folds' : '',
  );
  let fields = 0;
  const isNew = await store.redis.callReplicated(append, (reply) => (fields = Number(reply)) > 0);
  if (isNew && fields > MOST_OF_AN_ACTION && fields % TRIM_EVERY === 0) await trim(store, cohort);
  return isNew;
}

/** Newest first. */
export async function readLog(store: Store, cohort: string | undefined): Promise<StoredEntry[]> {
  return withinLimit(await scanEntries(store, cohort));
}

/** Of each log. `revision` rises when the vault should follow, `newest` is the newest entry's time, and 0 is no log. */
export async function readHeads(
  store: Store,
  cohorts: readonly (string | undefined)[],
): Promise<{ revision: number; newest: number }[]> {
  const reads = cohorts.map((cohort) => command('hmget', keyOf(store, cohort), 'revision', 'newest'));
  return ((await store.redis.send(reads)) as (Buffer | null)[][]).map(([revision, newest]) => ({
    revision: Number(revision?.toString() ?? 0),
    newest: Number(newest?.toString() ?? 0),
  }));
}

/** Writes the entries that `revise` gives, new or changed. It runs again if someone else got in first. */
export async function reviseLog(
  store: Store,
  cohort: string | undefined,
  revise: (entries: readonly StoredEntry[]) => StoredEntry[],
): Promise<void> {
  for (let hasWritten = false; ; ) {
    const { revision, newest } = (await readHeads(store, [cohort]))[0]!;
    const entries = revise(await readLog(store, cohort)).slice(0, ENTRIES_AT_ONCE);
    if (entries.length === 0) return hasWritten ? trim(store, cohort) : undefined;
    const latest = Math.max(newest, ...entries.map(({ time }) => time));
    await swapFields(store, keyOf(store, cohort), {
      expected: { revision: revision || undefined },
      changed: {
        ...Object.fromEntries(entries.map((entry) => [ENTRY + entry.name, encode(entry)])),
        revision: Math.max(revision + 1, Date.now()),
        newest: latest,
        foldsSince: latest,
      },
    });
    hasWritten = true;
  }
}

/** The entries that a log keeps of these, newest first. */
export function withinLimit(entries: readonly StoredEntry[]): StoredEntry[] {
  const counts: Record<string, number> = {};
  return entries
    .toSorted((a, b) => b.time - a.time || Number(a.name < b.name) - Number(a.name > b.name))
    .filter(({ deed: { action } }) => (counts[action] = (counts[action] ?? 0) + 1) <= MOST_OF_AN_ACTION);
}

/** An entry beyond the limit is never shown, but stays stored until this runs. */
export async function trim(store: Store, cohort: string | undefined): Promise<void> {
  const entries = await scanEntries(store, cohort);
  const staying = new Set(withinLimit(entries));
  const removed = entries.filter((entry) => !staying.has(entry)).map(({ name }) => [ENTRY + name, undefined]);
  if (removed.length > 0)
    await store.redis.call(
      swapCommand(keyOf(store, cohort), { expected: {}, changed: Object.fromEntries(removed) }),
    );
}

async function scanEntries(store: Store, cohort: string | undefined): Promise<StoredEntry[]> {
  const entries = new Map<string, StoredEntry>();
  let cursor = '0';
  do {
    const scan = command('hscan', keyOf(store, cohort), cursor, 'COUNT', ENTRIES_AT_ONCE);
    const [next, page] = (await store.redis.call(scan)) as [Buffer, Buffer[]];
    for (const [field = '', value = ''] of inBatches(page.map(String), 2))
      if (field.startsWith(ENTRY)) entries.set(field, decode(field.slice(ENTRY.length), value));
    cursor = String(next);
  } while (cursor !== '0');
  return [...entries.values()];
}

function encode({ time, last, count, token, deed }: StoredEntry): string {
  return [time, last, count, token, JSON.stringify(deed)].join(' ');
}

function decode(name: string, value: string): StoredEntry {
  const [time, last, count, token = ''] = value.split(' ', 4);
  const deed = JSON.parse(value.slice(value.indexOf('{')));
  return { name, time: Number(time), last: Number(last), count: Number(count), token, deed };
}

function keyOf({ keys }: Store, cohort: string | undefined): string {
  return `${keys.prefix}:activity${cohort === undefined ? '' : `:${encodeURIComponent(cohort)}`}`;
}
