// A cohort's pins are a hash from id to pin.

import { type IdSieve, isErased } from '../blocks/erased-ids.js';
import { inBatches } from '../contract/batches.js';
import { sum } from '../contract/figures.js';
import type { CohortRecord } from '../core/record.js';
import { command } from '../redis/commands.js';
import { Keys } from '../store/keys.js';
import type { ReadStore, Store } from '../store/store.js';
import { swapFields } from '../store/swap.js';
import { type PinsReading, pinsPart } from './rules.js';
import { MAX_PINS, type Pin, type PinChange, type PinPage, tooManyPins } from './schema.js';
import { pinScripts } from './scripts.js';

/** No id has a control character. */
const REVISION_FIELD = '\0revision';
/** No pin ends before this. Absent, none ever does. */
const FIRST_END_FIELD = '\0first end';
const PINS_AT_ONCE = 250;

type StoredPin = [pin: Pin['pin'], time: number, note?: string, until?: number];

/** Scans from a cursor to the end, or until about `maxBytes` have been read. A later page may repeat a pin. */
export async function readPins(
  { redis, keys }: Store,
  cohort: string,
  { from = '0', maxBytes = Number.POSITIVE_INFINITY } = {},
): Promise<PinPage> {
  const pins: Pin[] = [];
  let [cursor, bytes] = [from, 0];
  do {
    const reply = await redis.call(command('hscan', keyOf(keys, cohort), cursor, 'COUNT', PINS_AT_ONCE));
    const [next, page] = reply as [Buffer, Buffer[]];
    for (let at = 0; at < page.length; at += 2) {
      const id = String(page[at]);
      if (!id.startsWith('\0')) pins.push(decodePin(id, page[at + 1]!));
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
  const value = (await redis.call(command('hget', keyOf(keys, cohort), id))) as Buffer | null;
  return value && !id.startsWith('\0') ? decodePin(id, value) : undefined;
}

/** Of those ids that are pinned, whether each is pinned in. Undefined if the pins no longer have this revision. */
export async function lookUpPins(
  { redis, keys }: Store,
  cohort: string,
  ids: readonly string[],
  revision: number,
): Promise<Map<string, boolean> | undefined> {
  const batches = inBatches(ids, PINS_AT_ONCE);
  const replies = await redis.send(
    batches.map((batch) => command('hmget', keyOf(keys, cohort), REVISION_FIELD, ...batch)),
  );
  const pins = new Map<string, boolean>();
  for (const [at, [found, ...values]] of (replies as (Buffer | null)[][]).entries()) {
    if (Number(found?.toString()) !== revision) return undefined;
    for (const [index, id] of batches[at]!.entries())
      if (values[index]) pins.set(id, decodePin(id, values[index]).pin === 'in');
  }
  return pins;
}

/** The pins of erased ids have no effect, so the revision stays as it is. */
export async function purgePins(store: Store, cohort: string, sieve: IdSieve): Promise<void> {
  const ids = (await readPins(store, cohort)).pins.map(({ id }) => id).filter((id) => isErased(sieve, id));
  for (const batch of inBatches(ids, PINS_AT_ONCE))
    await store.redis.call(command('hdel', keyOf(store.keys, cohort), ...batch));
}

export async function removePins({ redis, keys }: Store, cohort: string): Promise<void> {
  await redis.call(command('unlink', keyOf(keys, cohort)));
}

/** Throws if the pins would not all fit, so that a list which is too long changes nothing. */
export async function assertRoom(
  { redis, keys }: Store,
  cohort: string,
  count: number,
  ids: string[],
): Promise<void> {
  if (count + ids.length <= MAX_PINS) return;
  let total = count;
  for (const batch of inBatches(ids, PINS_AT_ONCE)) {
    const found = (await redis.call(command('hmget', keyOf(keys, cohort), ...batch))) as unknown[];
    total += found.filter((value) => value === null).length;
    if (total > MAX_PINS) throw tooManyPins(cohort);
  }
}

function decodePin(id: string, value: Buffer): Pin {
  const [pin, time, note, until] = JSON.parse(value.toString()) as StoredPin;
  return {
    id,
    pin,
    time: new Date(time).toISOString(),
    note: note || undefined,
    until: until ? new Date(until).toISOString() : undefined,
  };
}

/** The change is on the replicas when it resolves. */
export function writePins(
  store: Store,
  { cohort, pin, ids, note, until }: PinChange,
  now: number,
): Promise<void> {
  const value = pin === 'none' ? '' : encodePin({ pin, time: new Date(now).toISOString(), note, until });
  return writeFields(
    store,
    cohort,
    ids.map((id) => [id, value]),
    pin === 'none' ? undefined : firstEndOf([{ until }]),
  );
}

/** Pins that were replaced or removed may make `time` too early, until `endPins` has run. */
export async function readFirstEnd(
  { redis, keys }: Store,
  cohort: string,
): Promise<{ time: number; text: string } | undefined> {
  const text = (
    (await redis.call(command('hget', keyOf(keys, cohort), FIRST_END_FIELD))) as Buffer | null
  )?.toString();
  return text === undefined ? undefined : { time: Number.parseInt(text, 10), text };
}

/** Removes the pins that end by `now`, unless they are replaced meanwhile. It gives how many it found. */
export async function endPins(store: Store, cohort: string, now: number): Promise<number> {
  const first = await readFirstEnd(store, cohort);
  if (!first) return 0;
  const { pins } = await readPins(store, cohort);
  const hasEnded = ({ until }: Pin): boolean => until !== undefined && Date.parse(until) <= now;
  const ended = pins.filter(hasEnded);
  await writeFields(
    store,
    cohort,
    ended.map((pin) => [pin.id, `-${encodePin(pin)}`]),
  );
  await swapFields(store, keyOf(store.keys, cohort), {
    expected: { [FIRST_END_FIELD]: first.text },
    changed: { [FIRST_END_FIELD]: firstEndOf(pins.filter((pin) => !hasEnded(pin))) },
  });
  return ended.length;
}

function firstEndOf(pins: readonly Pick<Pin, 'until'>[]): number | undefined {
  const ends = pins.flatMap(({ until }) => (until === undefined ? [] : Date.parse(until)));
  return ends.length > 0 ? ends.reduce((a, b) => Math.min(a, b)) : undefined;
}

/** Sets these pins and removes those ids' pins. The revision is then above `floor`, whatever the clock says. */
export async function restorePins(
  store: Store,
  cohort: string,
  { pins, removed, floor }: { pins: readonly Pin[]; removed: readonly string[]; floor: number },
): Promise<void> {
  await writeFields(
    store,
    cohort,
    removed.map((id) => [id, '']),
  );
  await writeFields(
    store,
    cohort,
    pins.map((pin) => [pin.id, encodePin(pin)]),
    firstEndOf(pins),
  );
  const { revision } = await readPinState(store, { cohort });
  const raise = {
    expected: { [REVISION_FIELD]: revision || undefined },
    changed: { [REVISION_FIELD]: floor },
  };
  if (revision < floor) await swapFields(store, keyOf(store.keys, cohort), raise);
}

async function writeFields(
  store: Store,
  cohort: string,
  fields: readonly [id: string, value: string][],
  firstEnd?: number,
): Promise<void> {
  for (const batch of inBatches(fields, PINS_AT_ONCE)) {
    const write = pinScripts.command(
      'change-pins',
      keyOf(store.keys, cohort),
      REVISION_FIELD,
      FIRST_END_FIELD,
      MAX_PINS,
      firstEnd ?? '',
      ...batch.flat(),
    );
    if (!(await store.redis.callReplicated(write, (reply) => String(reply) === 'changed')))
      throw tooManyPins(cohort);
  }
}

function encodePin({ pin, time, note = '', until }: Omit<Pin, 'id'>): string {
  const rest = until ? ([note, Date.parse(until)] as const) : note ? ([note] as const) : ([] as const);
  return JSON.stringify([pin, Date.parse(time), ...rest] satisfies StoredPin);
}

/** Reads how the pins stand. The revision in `record`, which was read earlier, is the least that they should have. */
export async function readPinState(
  { redis, keys }: Store,
  record: Pick<CohortRecord, 'cohort' | 'parts'>,
): Promise<PinsReading> {
  const key = keyOf(keys, record.cohort);
  const [own, fields] = await redis.send([
    command('hmget', key, REVISION_FIELD, FIRST_END_FIELD),
    command('hlen', key),
  ]);
  const [revision, firstEnd] = own as (Buffer | null)[];
  return {
    revision: Number(revision?.toString() ?? 0),
    count: Math.max(Number(fields) - (firstEnd ? 2 : 1), 0),
    floor: pinsPart.of(record)?.revision ?? 0,
  };
}

function keyOf({ prefix }: Keys, cohort: string): string {
  return `${prefix}:pins:${encodeURIComponent(cohort)}`;
}
