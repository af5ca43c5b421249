import type { GcPass } from '../../contract/gc.js';
import { forgetOrphans } from '../../core/damage.js';
import { doomUnreferenced, isSpent } from '../../core/invariants.js';
import type { CohortRecord } from '../../core/record.js';
import { readListHead } from '../../erasure/list.js';
import { NO_LIST } from '../../erasure/list-head.js';
import { purgeCohort } from '../../erasure/pass.js';
import { MAX_CHANGE_SETS, trimHistory } from '../../history/rules.js';
import { cutHistory, readOldest } from '../../history/upkeep.js';
import { measureKeys, unlinkKeys } from '../../store/buckets.js';
import { publishDirectory } from '../../store/directory/publish.js';
import { readRecord, readRecords, recordsAmong, updateRecord } from '../../store/record-store.js';
import { inCohortBatches, listCohorts } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import { confirmReplicated } from '../../store/store.js';
import type { StepContext } from '../context.js';
import { FEATURES } from '../features.js';
import { readInputs } from '../inputs.js';
import { doomedKeys, hasDoomed, KEEPERS_OF_IDS, sweep } from '../sweep.js';
import { addUsage, continueScan, MAX_LISTED, noteProblem } from './gc-pass.js';
import { OrphanFinder } from './orphans.js';
import { claimRestart, dropAbandoned, hasAbandonedEdits } from './rules.js';

/** One invocation's share of a pass. It takes no lease: all it does is safe beside anything else. */
export async function collectGarbage(input: GcPass, context: StepContext): Promise<GcPass> {
  const pass = structuredClone(input);
  const finished = (await tidyCohorts(pass, context)) && (!pass.deep || (await removeOrphans(pass, context)));
  if (finished && !pass.dryRun) {
    if (pass.deep) await noteOrphansGone(context.store);
    context.count('Collected', 1);
    context.count('ReclaimedKeys', pass.report.keys);
    context.count('ReclaimedBytes', pass.report.bytes);
  }
  return { ...pass, more: !finished };
}

async function tidyCohorts(pass: GcPass, { store, signal, timeIsShort }: StepContext): Promise<boolean> {
  const erased = await readListHead(store);
  const cohorts = await listCohorts(store);
  if (!pass.dryRun && pass.after === undefined && cohorts.length > 0) await publishDirectory(store, cohorts);
  for (const cohort of cohorts) {
    if (pass.after !== undefined && cohort <= pass.after) continue;
    signal.throwIfAborted();
    await tidyCohort(store, cohort, pass, erased).catch((error: unknown) => noteProblem(pass.report, error));
    pass.after = cohort;
    if (timeIsShort()) return false;
  }
  return true;
}

async function tidyCohort(
  store: Store,
  cohort: string,
  { settings, report, dryRun }: GcPass,
  erased = NO_LIST,
): Promise<void> {
  const { record: found, now } = await readRecord(store, cohort);
  if (!found) return;
  const copy = dryRun ? found : await purgeCohort(store, found, erased, KEEPERS_OF_IDS);
  if (!dryRun) await tidyFeatures(store, copy);
  const tellOfInputs = await readInputs(store, copy);
  const tidy = (record: CohortRecord, at: number): boolean => {
    dropAbandoned(record, at, settings);
    tellOfInputs?.(record, at);
    return (
      report.restart.length < MAX_LISTED && (claimRestart(record, at, settings) || hasAbandonedEdits(record))
    );
  };

  // Most records need nothing, which a try on a copy shows without a write.
  const before = JSON.stringify(copy);
  const wouldRestart = tidy(copy, now);
  doomUnreferenced(copy);
  trimHistory(copy, now, await readOldest(store, copy, dryRun ? MAX_CHANGE_SETS : 2));
  if (!wouldRestart && !hasDoomed(copy) && !isSpent(copy) && JSON.stringify(copy) === before) return;

  const tidied = dryRun ? { record: copy, value: wouldRestart } : await updateRecord(store, cohort, tidy);
  if (tidied.value) report.restart.push(cohort);
  const record = dryRun ? copy : await cutHistory(store, tidied.record, now);
  addUsage(report, await measureKeys(store, await doomedKeys(store, record)));
  if (!dryRun) await sweep(store, record);
}

async function noteOrphansGone(store: Store): Promise<void> {
  for (const cohorts of inCohortBatches(await listCohorts(store))) {
    for (const { cohort, hasOrphans } of recordsAmong(await readRecords(store, cohorts)))
      if (hasOrphans) await updateRecord(store, cohort, forgetOrphans);
  }
}

async function removeOrphans(pass: GcPass, context: StepContext): Promise<boolean> {
  return (
    (pass.bucketsDone || (await removeBuckets(pass, context))) &&
    context.indexHost.collectLeftovers(pass, context)
  );
}

function removeBuckets(pass: GcPass, context: StepContext): Promise<boolean> {
  const { store } = context;
  const onProblem = (error: unknown): void => noteProblem(pass.report, error);
  const finder = new OrphanFinder(store, {
    dryRun: pass.dryRun,
    onProblem,
    onUnregistered: (cohort) => tidyCohort(store, cohort, pass).catch(onProblem),
  });
  return continueScan(pass, context, { prefix: store.keys.bucketPrefix, type: 'set' }, async (keys) => {
    const orphans = await finder.among(keys);
    addUsage(pass.report, await measureKeys(store, orphans));
    if (!pass.dryRun) await unlinkKeys(store, orphans);
  });
}

/** A feature may unlink what the record says is done with, so the record must first be on the replicas. */
async function tidyFeatures(store: Store, record: CohortRecord): Promise<void> {
  if (record.holdsIdsSince === undefined) return;
  await confirmReplicated(store);
  for (const feature of FEATURES) await feature.tidy?.(store, record);
}
