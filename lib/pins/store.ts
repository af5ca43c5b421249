// A cohort's pins are a hash from id to pin. Storing one changes no member: an `edit` request does that.

import { type IdSieve, isErased } from '../blocks/erased-ids.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { sum } from '../contract/figures.js';
import { NO_SCHEME } from '../contract/id-scheme.js';
import type { CohortRecord } from '../core/record.js';
import { keepingErasedOut } from '../erasure/list.js';
import { command } from '../redis/commands.js';
import { assertMayPin } from '../schemes/rules.js';
import { readScheme, storedIds } from '../schemes/stored-ids.js';
import { MissingRecord, readRecord, updateRecord } from '../store/record-store.js';
import type { ReadStore, Store } from '../store/store.js';
import { beginPinning, notePins, type PinsReading } from './rules.js';
import { MAX_PINS, type Pin, type PinChange, type PinPage, tooManyPins } from './schema.js';
import { pinScripts } from './scripts.js';

/** No id has a control character. */
const REVISION_FIELD = '\0revision';
const PINS_AT_ONCE = 250;

type StoredPin = [pin: Pin['pin'], time: number, note?: string];

/**
 * Resolves once the change is on the replicas, with the number of ids that it left out as erased. A cohort is not
 * made for a pin, which would hide a misspelling.
 */
export async function changePins(store: Store, change: PinChange): Promise<number> {
  const { cohort } = change;
  const { record, now } = await readRecord(store, cohort);
  if (!record) throw new MissingRecord(cohort);
  if (!record.live && !record.lease && !record.move && !record.lost)
    throw new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} has no live version. Sync it first.`);
  const given = [...new Set(await storedIds(store, record.groupType, change))];
  if (given.length === 0) throw new CohortSyncError('InvalidRequest', 'An id is empty once it is trimmed.');
  const write = async (sieve: IdSieve | undefined): Promise<number> => {
    const ids = given.filter((id) => !sieve || !isErased(sieve, id));
    if (ids.length > 0) await writePins(store, record, now, { ...change, ids });
    return given.length - ids.length;
  };
  return keepingErasedOut(store, record.groupType, write, (sieve) => purgePins(store, cohort, sieve));
}

async function writePins(store: Store, record: CohortRecord, now: number, change: PinChange): Promise<void> {
  const { cohort, pin, ids, note } = change;
  const scheme = (await readScheme(store, record.groupType)) ?? NO_SCHEME;
  const before = await readPinState(store, record);
  if (pin !== 'none') await assertRoom(store, cohort, before.count, ids);
  await updateRecord(store, cohort, (current, at) => {
    assertMayPin(current, scheme);
    beginPinning(current, at, before);
  });

  const value =
    pin === 'none' ? '' : JSON.stringify((note ? [pin, now, note] : [pin, now]) satisfies StoredPin);
  for (const batch of batchesOf(ids)) {
    const pairs = batch.flatMap((id) => [id, value]);
    const write = pinScripts.command(
      'change-pins',
      store.keys.pins(cohort),
      REVISION_FIELD,
      MAX_PINS,
      ...pairs,
    );
    if (!(await store.redis.callReplicated(write, (reply) => String(reply) === 'changed')))
      throw tooManyPins(cohort);
  }
  const after = await readPinState(store, { cohort });
  await updateRecord(store, cohort, (current, at) => notePins(current, at, after));
}

/** Give it a record that was read beforehand. */
export async function readPinState(
  { redis, keys }: Store,
  { cohort, pins }: Pick<CohortRecord, 'cohort' | 'pins'>,
): Promise<PinsReading> {
  const key = keys.pins(cohort);
  const revision = (await redis.call(command('hget', key, REVISION_FIELD))) as Buffer | null;
  // Access rules from before there were pins do not allow HLEN.
  const fields = revision && (await redis.call(command('hlen', key)));
  return {
    revision: Number(revision?.toString() ?? 0),
    count: Math.max(Number(fields) - 1, 0),
    floor: pins?.revision ?? 0,
  };
}

/** Scans from a cursor to the end, or until about `maxBytes` have been read. A later page may repeat a pin. */
export async function readPins(
  { redis, keys }: Store,
  cohort: string,
  { from = '0', maxBytes = Number.POSITIVE_INFINITY } = {},
): Promise<PinPage> {
  const pins: Pin[] = [];
  let [cursor, bytes] = [from, 0];
  do {
    const reply = await redis.call(command('hscan', keys.pins(cohort), cursor, 'COUNT', PINS_AT_ONCE));
    const [next, page] = reply as [Buffer, Buffer[]];
    for (let at = 0; at < page.length; at += 2) {
      const id = String(page[at]);
      if (id !== REVISION_FIELD) pins.push(decodePin(id, page[at + 1]!));
    }
    bytes += sum(page.map(({ length }) => length));
    cursor = String(next);
  } while (cursor !== '0' && bytes < maxBytes);
  return { pins, next: cursor === '0' ? undefined : cursor };
}

export async function readPin(
  { redis, keys }: ReadStore,
  cohort: string,
  id: string,
): Promise<Pin | undefined> {
  const value = (await redis.call(command('hget', keys.pins(cohort), id))) as Buffer | null;
  return value && id !== REVISION_FIELD ? decodePin(id, value) : undefined;
}

/** The pins of erased ids have no effect, so the revision stays as it is. */
export async function purgePins(store: Store, cohort: string, sieve: IdSieve): Promise<void> {
  const ids = (await readPins(store, cohort)).pins.map(({ id }) => id).filter((id) => isErased(sieve, id));
  for (const batch of batchesOf(ids))
    await store.redis.call(command('hdel', store.keys.pins(cohort), ...batch));
}

export async function removePins({ redis, keys }: Store, cohort: string): Promise<void> {
  await redis.call(command('unlink', keys.pins(cohort)));
}

/** Before the first batch, so that a list which is too long changes nothing. */
async function assertRoom(
  { redis, keys }: Store,
  cohort: string,
  count: number,
  ids: string[],
): Promise<void> {
  if (count + ids.length <= MAX_PINS) return;
  let total = count;
  for (const batch of batchesOf(ids)) {
    const found = (await redis.call(command('hmget', keys.pins(cohort), ...batch))) as unknown[];
    total += found.filter((value) => value === null).length;
    if (total > MAX_PINS) throw tooManyPins(cohort);
  }
}

function* batchesOf(ids: readonly string[]): Generator<string[]> {
  for (let at = 0; at < ids.length; at += PINS_AT_ONCE) yield ids.slice(at, at + PINS_AT_ONCE);
}

function decodePin(id: string, value: Buffer): Pin {
  const [pin, time, note] = JSON.parse(value.toString()) as StoredPin;
  return { id, pin, time: new Date(time).toISOString(), note };
}
