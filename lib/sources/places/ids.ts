// Ids from code as a source. They stay in this process, and a source holds only a random name for them.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { CohortSyncError } from '../../contract/errors.js';
import type { Source } from '../../contract/source.js';
import { identityOf } from '../origin.js';
import type { ReadContext, Reading } from '../reading.js';
import { Rows } from '../rows.js';

export type Ids = Iterable<string> | AsyncIterable<string>;

const NAME = 'the list of ids';
/** The caller's own work waits for no more than so many bytes of ids. */
const BYTES_AT_ONCE = 1 << 16;

const held = new Map<string, Ids>();

/** Until it is released, this process can read the ids under the location. */
export function offerIds(ids: Ids): { location: string; release: () => void } {
  const location = `ids://${randomBytes(16).toString('hex')}`;
  held.set(location, ids);
  return { location, release: () => void held.delete(location) };
}

export async function readOfferedIds({ location }: Source, context: ReadContext): Promise<Reading> {
  const ids = held.get(location);
  if (!ids) {
    throw new CohortSyncError(
      'SourceUnreadable',
      'The refresh had to start again, but its ids can be read only once. Sync again, or give an array or a Set.',
    );
  }
  // A second pass over an iterator would find its tail, or nothing, and take that for the cohort.
  if (!Array.isArray(ids) && !(ids instanceof Set)) held.delete(location);

  const rows = new Rows(NAME, context, 0);
  rows.unit = 'row';
  rows.trust('typed');
  const ended = new AbortController();
  context.signal.throwIfAborted();
  // An iterator may never answer.
  const stopped = once(context.signal, 'abort', { signal: ended.signal });
  await Promise.race([addAll(ids, rows, context), stopped]).finally(() => ended.abort());
  await rows.pause();
  return {
    kind: 'read',
    rows: rows.count,
    emptyRows: rows.empty,
    notes: rows.notes(),
    origin: { source: identityOf({ location: NAME }) },
  };
}

async function addAll(ids: Ids, rows: Rows, context: ReadContext): Promise<void> {
  let bytes = 0;
  let pausedAt = 0;
  try {
    for await (const id of ids) {
      context.signal.throwIfAborted();
      rows.position++;
      if (typeof id !== 'string') throw rows.invalid(`an id must be a string, and this is a ${typeof id}.`);
      rows.addText(id);
      bytes += id.length + 1;
      if (bytes - pausedAt < BYTES_AT_ONCE) continue;
      pausedAt = bytes;
      context.onProgress(bytes);
      // Without a turn of the event loop, a long array would keep the lease from being renewed.
      await Promise.all([rows.pause(), nextTurn()]);
    }
  } catch (cause) {
    if (cause instanceof CohortSyncError) throw cause;
    // The message is stored, and the caller's own may hold an id.
    const message = 'The iterator of the ids threw an error, so none of them was loaded.';
    throw new CohortSyncError('SourceUnreadable', message, { cause });
  }
}
