// The ids that an operation is about. They are read here, and reach a deployment only through its admin function.

import { inBatchesByBytes } from '../../contract/batches.js';
import { CohortSyncError } from '../../contract/errors.js';
import type { IdScheme } from '../../contract/id-scheme.js';
import type { Source } from '../../contract/source.js';
import type { GivenIds } from '../../schemes/stored-ids.js';
import type { Ids } from '../../sources/places/ids.js';
import type { ReadContext } from '../../sources/reading.js';
import type { Backend } from './backend.js';
import { withSource } from './members.js';
import type { CallOptions } from './options.js';

/** JSON's escapes can double this, and Lambda's limit on a request is 6 MB. */
export const BYTES_A_CALL = 2_500_000;

/** The ids themselves, or a source that lists them. A bare string is neither, as it could be both. */
export type ListedIds = (Ids & object) | Source;

type Reading = Pick<CallOptions, 'signal' | 'onQuote' | 'onNotes'> &
  Pick<ReadContext, 'groupType' | 'isErasure'>;

/** Gives `take` the ids a few at a time, repeats included. After a failure, what it was given is worthless. */
export async function readIds(
  listed: ListedIds,
  { onQuote, onNotes, groupType, isErasure, signal = new AbortController().signal }: Reading,
  take: (given: GivenIds) => Promise<void> | void,
): Promise<void> {
  if (typeof listed === 'string') throw new CohortSyncError('InvalidRequest', 'Give a list of ids, not one.');
  const { readSource } = await import('../../sources/index.js');
  const ids: string[] = [];
  let hashedIn: IdScheme | undefined;
  const sink = {
    add: (bytes: Uint8Array, start: number, end: number): void => {
      ids.push(Buffer.from(bytes.buffer, bytes.byteOffset + start, end - start).toString());
    },
    drain: async (): Promise<void> => take({ ids: ids.splice(0), hashedIn }),
  };
  const onHashes = (scheme: IdScheme): void => {
    hashedIn = scheme;
  };
  const reading = await withSource(listed, (source) =>
    readSource(source, { sink, signal, onQuote, onHashes, groupType, isErasure, onProgress: () => {} }),
  );
  await sink.drain();
  // Ids that were typed one by one are no file, in which a line could have strayed.
  if (reading.kind === 'read' && reading.notes && !Array.isArray(listed)) onNotes?.(reading.notes);
}

/** The cohort's group type, if a column of these lists is to be chosen by it. */
export async function groupTypeFor(
  backend: Backend,
  cohort: string,
  ...lists: (ListedIds | undefined)[]
): Promise<string | undefined> {
  if (!lists.some((list) => typeof list === 'object' && 'location' in list && list.column === undefined))
    return undefined;
  return (await backend.admin({ operation: 'status', cohort }))[0]?.groupType;
}

/** Each id once. It stops reading soon after there are too many. */
export async function listIds(
  listed: ListedIds,
  options: Reading & { readonly most: number; readonly tooMany: () => Error },
): Promise<GivenIds> {
  const all = new Set<string>();
  let hashedIn: IdScheme | undefined;
  await readIds(listed, options, (given) => {
    hashedIn = given.hashedIn;
    for (const id of given.ids) all.add(id);
    if (all.size > options.most) throw options.tooMany();
  });
  return { ids: [...all], hashedIn };
}

/** Splits ids into as many as one call of the admin function can carry. */
export function inCalls(ids: readonly string[]): Generator<string[]> {
  return inBatchesByBytes(ids, BYTES_A_CALL, (id) => Buffer.byteLength(id) + 3);
}
