// Checks every cohort in one pass over the index. It takes no lease, so it never says that a cohort has
// drifted. It only says which cohorts are exact, and leaves the rest to a verify of their own.
import { hashId, lastHash, viewOf } from '../../blocks/hash.js';
import { totalOf } from '../../blocks/manifest.js';
import { sum } from '../../contract/figures.js';
import { DEFAULT_SETTINGS } from '../../contract/settings.js';
import type { Tally, VerifyPass } from '../../contract/verify.js';
import { type CohortRecord, storedVersion } from '../../core/record.js';
import { readVersion } from '../../history/members.js';
import { command } from '../../redis/commands.js';
import { Pacer } from '../../redis/pacer.js';
import { DamagedVersion, isWhole } from '../../store/buckets.js';
import { readTopology, scanKeys, slotsMoved, startOf } from '../../store/keyspace.js';
import { readRecords, recordsAmong } from '../../store/record-store.js';
import { inCohortBatches, listCohorts } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import type { StepContext } from '../context.js';

/** Most doubts come from a refresh during the pass, and one more pass clears them all. */
const LEAST_WORTH_A_SECOND_PASS = 3;

/** One invocation's share of a pass. */
export async function verifyAll(input: VerifyPass, context: StepContext): Promise<VerifyPass> {
  const { only, ...rest } = structuredClone(input);
  const pass: VerifyPass = rest;
  const tallies = (pass.tallies ??= await begin(pass, only, context.store));
  const finished = (await tallyIndex(pass, tallies, context)) && (await judgeAll(pass, tallies, context));
  if (!finished || pass.second || pass.doubtful.length < LEAST_WORTH_A_SECOND_PASS)
    return { ...pass, more: !finished };
  const { exact, doubtful, latencyBudget } = pass;
  return { only: doubtful, second: true, latencyBudget, exact, doubtful: [], more: true };
}

async function begin(pass: VerifyPass, only: readonly string[] | undefined, store: Store): Promise<Tally[]> {
  const tallies: Tally[] = [];
  const layout = JSON.stringify(store.keys.hostedIndex?.layout);
  for (const cohorts of inCohortBatches(only ?? (await listCohorts(store)))) {
    const records = recordsAmong(await readRecords(store, cohorts));
    for (const cohort of cohorts) {
      const record = records.find((found) => found.cohort === cohort);
      if (record && JSON.stringify(record.layout) === layout)
        tallies.push([cohort, record.groupType, 0, 0, 0]);
      // One that was handed back to the proxy is not ours to check.
      else if (!record || record.live || record.move || record.damage) pass.doubtful.push(cohort);
    }
  }
  if (tallies.length > 0) pass.scan = startOf(await readTopology(store));
  return tallies;
}

/** Returns false if time ran short first. */
async function tallyIndex(pass: VerifyPass, tallies: Tally[], context: StepContext): Promise<boolean> {
  if (!pass.scan) return true;
  const { store, signal } = context;
  const topology = await readTopology(store);
  if (topology.migrating) throw slotsMoved();
  if (pass.scan.layout !== topology.id) {
    pass.scan = startOf(topology);
    for (const tally of tallies) tally.fill(0, 2);
  }

  const byCohort = new Map(tallies.map((tally) => [tally[0], tally]));
  // The prefix of an empty group type ends in two colons, and that of the whole index in the first of them.
  const root = store.keys.memberPrefix('').slice(0, -1);
  const typeStart = Buffer.byteLength(root);
  const { latencyBudget = DEFAULT_SETTINGS.latencyBudget } = pass;
  const pacer = new Pacer({ redis: store.redis, signal, latencyBudget });
  for await (const { keys, next } of scanKeys(store, root, pass.scan, 'set')) {
    const memberships = (await store.redis.send(keys.map((key) => command('smembers', key)))) as Buffer[][];
    for (const [at, key] of keys.entries()) {
      const typeEnd = key.indexOf(':', typeStart);
      const groupType = key.toString('utf8', typeStart, typeEnd);
      hashId(viewOf(key), typeEnd + 1, key.length);
      for (const cohort of memberships[at]!) {
        const tally = byCohort.get(cohort.toString());
        if (tally?.[1] === groupType) addLastHash(tally);
      }
    }
    pass.scan = next;
    if (context.timeIsShort()) break;
    await pacer.pace();
  }
  // A key that moved between shards may have been missed.
  if ((await readTopology(store)).id !== topology.id) throw slotsMoved();
  return !pass.scan;
}

/**
 * Judges the tallies against the records as they are now, so that a refresh which ended before the scan reached its
 * ids raises no doubt.
 */
async function judgeAll(
  pass: VerifyPass,
  tallies: Tally[],
  { store, timeIsShort }: StepContext,
): Promise<boolean> {
  for (const batch of inCohortBatches(tallies)) {
    const records = recordsAmong(
      await readRecords(
        store,
        batch.map(([cohort]) => cohort),
      ),
    );
    for (const tally of batch) {
      const [cohort, , ids] = tally;
      const record = records.find((found) => found.cohort === cohort);
      const expected = record && !record.move && !record.damage && (await tallyOfLive(store, record));
      if (expected && expected.every((value, at) => value === tally[at])) pass.exact.push([cohort, ids]);
      else pass.doubtful.push(cohort);
      tallies.shift();
      if (timeIsShort()) return tallies.length === 0;
    }
  }
  return true;
}

/** Undefined if the version is incomplete. */
async function tallyOfLive(store: Store, record: CohortRecord): Promise<Tally | undefined> {
  const { cohort, groupType } = record;
  const version = storedVersion(record, record.live);
  const { manifest, size } = version;
  if (!(await isWhole(store, version))) return undefined;
  if (size === totalOf(manifest, 'ids')) {
    const total = (half: 'hashHigh' | 'hashLow'): number => sum(manifest.map((bucket) => bucket[half])) | 0;
    return [cohort, groupType, size, total('hashHigh'), total('hashLow')];
  }

  // The manifest counts an id as often as the source repeated it.
  const tally: Tally = [cohort, groupType, 0, 0, 0];
  try {
    for await (const ids of readVersion(store, version)) {
      ids.forEach((bytes, start, end) => {
        hashId(viewOf(bytes), start, end);
        addLastHash(tally);
      });
    }
  } catch (error) {
    if (error instanceof DamagedVersion) return undefined;
    throw error;
  }
  return tally;
}

function addLastHash(tally: Tally): void {
  tally[2] += 1;
  tally[3] = (tally[3] + lastHash[0]!) | 0;
  tally[4] = (tally[4] + lastHash[1]!) | 0;
}
