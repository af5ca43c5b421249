// A reason is free text, so it may name a person. The ids that a change is about, and erased ids, are taken out of it.

import { isErased } from '../blocks/erased-ids.js';
import { mapAtOnce } from '../contract/at-once.js';
import { isError } from '../contract/errors.js';
import { readErasures, readListHead } from '../erasure/list.js';
import { converterFor } from '../schemes/stored-ids.js';
import { listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import type { StoredEntry } from './log.js';
import { reviseLog, trim } from './log.js';

const MASK = '[id]';
/** A word, or one other character. An earlier mask counts as one, and is in no id. */
const PIECE = /\[id\]|[\p{L}\p{M}\p{N}]+|\S/gu;
/** A UUID has nine. */
const MOST_PIECES_OF_AN_ID = 32;
const LOGS_AT_ONCE = 16;

export type IdTest = (text: string) => boolean;

/** An id counts only where it does not begin or end inside a word, so `7` is not found in `2027`. */
export function masked(text: string, isId: IdTest): string {
  const pieces = [...text.matchAll(PIECE)].map(
    ({ 0: piece, index }) => [index, index + piece.length] as const,
  );
  let [result, copied] = ['', 0];
  for (const [at, [start]] of pieces.entries()) {
    if (start < copied) continue;
    const [, end] =
      pieces.slice(at, at + MOST_PIECES_OF_AN_ID).findLast(([, to]) => {
        const found = text.slice(start, to);
        return !found.includes(MASK) && isId(found);
      }) ?? [];
    if (end !== undefined) [result, copied] = [result + text.slice(copied, start) + MASK, end];
  }
  return result + text.slice(copied);
}

export function withMaskedReason(entry: StoredEntry, isId: IdTest): StoredEntry {
  const reason = entry.deed.reason && masked(entry.deed.reason, isId);
  return reason === entry.deed.reason ? entry : { ...entry, deed: { ...entry.deed, reason } };
}

export function masksIn({ deed }: StoredEntry): number {
  return (deed.reason ?? '').split(MASK).length - 1;
}

export function amongIds(ids: readonly string[]): IdTest {
  const known = new Set(ids.map((id) => id.trim().toLowerCase()));
  return (text) => known.has(text.toLowerCase());
}

/** For every group type. Without a type's hash key, it knows that type's ids only as hashes. */
export async function amongErased(store: Store): Promise<IdTest> {
  const tests: IdTest[] = [];
  for (const [groupType, { scheme }] of (await readListHead(store)).types) {
    const { sieve } = await readErasures(store, groupType);
    if (!scheme || !sieve) continue;
    const converter = await converterFor(store, groupType, scheme).catch((error: unknown) => {
      if (!isError(error, 'WrongHashKey')) throw error;
    });
    tests.push(
      (text) => isErased(sieve, text) || (converter ? isErased(sieve, converter.convert(text)) : false),
    );
  }
  return (text) => tests.some((test) => test(text) || test(text.toLowerCase()));
}

/** Takes erased ids out of these logs, or out of all. */
export async function maskErased(store: Store, only?: readonly (string | undefined)[]): Promise<void> {
  const isId = await amongErased(store);
  await mapAtOnce(only ?? [undefined, ...(await listCohorts(store))], LOGS_AT_ONCE, async (cohort) => {
    await trim(store, cohort);
    await reviseLog(store, cohort, (entries) =>
      entries.map((entry) => withMaskedReason(entry, isId)).filter((entry, at) => entry !== entries[at]),
    );
  });
}

/** For a write of reasons. An erasure may come and go between the reading of the list and that write. */
export async function keepingErasedMasked<T>(
  store: Store,
  cohort: string | undefined,
  write: (isErasedId: IdTest) => Promise<T>,
): Promise<T> {
  const { revision } = await readListHead(store);
  const written = await write(await amongErased(store));
  if ((await readListHead(store)).revision !== revision) await maskErased(store, [cohort]);
  return written;
}
