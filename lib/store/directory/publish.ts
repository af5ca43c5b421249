// Bringing the directory in line with the records and the markers. It is safe beside anything else: whoever has
// written an entry looks again, so a late write does not last.

import type { Damage } from '../../contract/damage.js';
import { hasEvicted, needsItsKeys } from '../../core/damage.js';
import { type CohortRecord, newId } from '../../core/record.js';
import { isUnsettled, mostDoubtful, type Standing, standingOf, statesOn } from '../../core/standing.js';
import type { Command } from '../../redis/commands.js';
import { lookForLosses } from '../losses.js';
import { readGenerationsOfEach, readIndexAddress } from '../markers.js';
import { countEvictions } from '../memory.js';
import { readRecords, recordsAmong } from '../record-reading.js';
import { inCohortBatches, isRegistered, listCohorts } from '../registry.js';
import { scripts } from '../scripts.js';
import { confirmReplicated, type Store } from '../store.js';
import { type Copy, decodeCopy, decodeEntry, encodeEntry, entryPattern, newHead } from './copy.js';

interface OpenCopy extends Copy {
  readonly key: string;
}

/** What one cohort's entry should be, in each copy. */
interface Finding {
  readonly cohort: string;
  readonly standings: readonly (Standing | undefined)[];
  /** It has shown a loss that readers had not been told of, which other cohorts may share. */
  readonly showsLoss: boolean;
}

/** Tells readers of a change to this cohort's record. */
export async function publishStanding(store: Store, cohort: string): Promise<void> {
  const copies = await openCopies(store, await copyKeys(store), cohort);
  const isEnough = copies.every(({ isComplete }) => isComplete) && (await settle(store, copies, [cohort]));
  if (!isEnough) await publishDirectory(store, [cohort]);
}

/** Makes up for a writer that died between a record and the directory. It takes one command a shard if none did. */
export async function ensurePublished(store: Store, record: CohortRecord): Promise<void> {
  const standing = standingOf(record);
  if (!standing) return;
  const { cohort } = record;
  const copies = await openCopies(store, store.redis.onePerShard(await copyKeys(store)), cohort);
  const isRight = copies.every((copy) => copy.isComplete && has(copy, cohort, standing));
  if (!isRight || isUnsettled(record)) await publishStanding(store, cohort);
}

/** Checks the entry of every cohort that the registry or any copy lists, and so completes a copy that is new. */
export async function publishDirectory(store: Store, known: readonly string[]): Promise<void> {
  const keys = await copyKeys(store);
  for (;;) {
    const copies = await openCopies(store, keys);
    const listed = copies.flatMap(({ entries }) => [...entries.keys()]);
    await settle(store, copies, [...new Set([...known, ...listed, ...(await listCohorts(store))])]);
    const fresh = copies.filter(({ isComplete }) => !isComplete);
    if (fresh.length === 0) return;
    const replies = await store.redis.send(fresh.map((copy) => writeCommand(copy, [], [], true)));
    await confirmReplicated(store);
    if (!replies.includes(0)) return;
  }
}

/** A single server is one shard for good, so it needs only one copy. */
async function copyKeys({ redis, keys }: Store): Promise<string[]> {
  return keys.directory.slice(0, redis.clustered ? undefined : 1);
}

/** A copy is opened before the markers are read, so a shard that is wiped in between refuses the write. */
async function openCopies(store: Store, keys: readonly string[], cohort?: string): Promise<OpenCopy[]> {
  const [pattern, head] = [entryPattern(cohort), newHead(newId())];
  const replies = await store.redis.send(
    keys.map((key) => scripts.command('read-directory', key, pattern, head)),
  );
  return replies.map((reply, at) => ({ ...decodeCopy(reply), key: keys[at]! }));
}

/** Writes these cohorts' entries until they are right. False if the other cohorts need a look too. */
async function settle(store: Store, opened: readonly OpenCopy[], all: readonly string[]): Promise<boolean> {
  let [copies, cohorts, isEnough] = [opened, all, true];
  for (;;) {
    const changed: Finding[] = [];
    for (const batch of inCohortBatches(cohorts)) {
      const findings = (await examine(store, copies, batch)).filter(({ cohort, standings }) =>
        copies.some((copy, at) => !has(copy, cohort, standings[at])),
      );
      if (findings.length > 0) await store.redis.send(copies.flatMap((copy, at) => edit(copy, at, findings)));
      changed.push(...findings);
    }
    if (changed.length === 0) return isEnough;
    await confirmReplicated(store);
    cohorts = changed.map(({ cohort }) => cohort);
    const keys = copies.map(({ key }) => key);
    copies = await openCopies(store, keys, cohorts.length === 1 ? cohorts[0] : undefined);
    isEnough &&= !changed.some(({ showsLoss }) => showsLoss) && copies.every(({ isComplete }) => isComplete);
  }
}

async function examine(
  store: Store,
  copies: readonly Copy[],
  cohorts: readonly string[],
): Promise<Finding[]> {
  const readings = await readRecords(store, cohorts);
  const records = new Map(recordsAmong(readings).map((record) => [record.cohort, record]));
  // A cohort with no version has the same standing whatever the shards show.
  const loaded = [...records.values()].filter((record) => standingOf(record)?.state !== 'unloaded');
  const losses = await lookForLosses(store, loaded);
  const troubled = cohorts.filter((cohort) => {
    const record = records.get(cohort);
    return !record || isUnsettled(record) || losses.has(cohort);
  });
  const generations = await readGenerationsOfEach(store, troubled);
  const evictions = troubled.length > 0 ? await countEvictions(store) : 0;

  return Promise.all(
    cohorts.map(async (cohort): Promise<Finding> => {
      const record = records.get(cohort);
      const markers = generations[troubled.indexOf(cohort)];
      const told = copies.map(({ entries }) => mostDoubtful((entries.get(cohort) ?? []).map(decodeEntry)));
      if (!record)
        return { cohort, standings: await withoutRecord(store, cohort, told, markers!), showsLoss: false };

      const standing = standingOf(record);
      const floor = record.generation?.confirmed ?? 0;
      const shards = told.map((before, at) => ({
        told: before?.state,
        isBehind:
          markers !== undefined && (markers[at] === undefined ? needsItsKeys(record) : markers[at] < floor),
      }));
      const evicted: Damage[] = markers && hasEvicted(record, evictions) ? ['keys-evicted'] : [];
      const states = statesOn(record, shards, [losses.get(cohort) ?? [], evicted].flat());
      return {
        cohort,
        standings: states.map((state) => standing && { ...standing, state }),
        showsLoss:
          !record.lost && states.some((state, at) => state === 'lost' && told[at]?.state === 'ready'),
      };
    }),
  );
}

/** For a record that is lost or cannot be read. A shard that still has the cohort's marker keeps its standing. */
async function withoutRecord(
  store: Store,
  cohort: string,
  told: readonly (Standing | undefined)[],
  markers: readonly (number | undefined)[],
): Promise<(Standing | undefined)[]> {
  const known = mostDoubtful(told.filter((standing) => standing !== undefined));
  const address = await readIndexAddress(store, cohort);
  // The record of a cohort that was never loaded can be removed on purpose.
  const wasLoaded = known !== undefined && known.state !== 'unloaded';
  if (!wasLoaded && !address && !(await isRegistered(store, cohort))) return told.map(() => undefined);
  if (known && ['unloaded', 'absent', 'deleted'].includes(known.state)) return told.map(() => known);
  const lost: Standing = { ...(known ?? address), cohort, state: 'lost' };
  return told.map((before, at) => (before && markers[at] !== undefined ? before : lost));
}

function has({ entries }: Copy, cohort: string, standing: Standing | undefined): boolean {
  return (entries.get(cohort) ?? []).join() === (standing ? encodeEntry(standing) : '');
}

function edit(copy: OpenCopy, at: number, findings: readonly Finding[]): Command[] {
  const due = findings.filter(({ cohort, standings }) => !has(copy, cohort, standings[at]));
  const added = due.flatMap(({ standings }) => (standings[at] ? [encodeEntry(standings[at])] : []));
  const removed = due.flatMap(({ cohort }) => copy.entries.get(cohort) ?? []);
  const outdated = removed.filter((entry) => !added.includes(entry));
  return due.length > 0 ? [writeCommand(copy, outdated, added, false)] : [];
}

function writeCommand(
  { key, id }: OpenCopy,
  removed: readonly string[],
  added: readonly string[],
  completes: boolean,
): Command {
  const flags = [id!, newId(), completes ? 1 : 0, removed.length];
  return scripts.command('write-directory', key, ...flags, ...removed, ...added);
}
