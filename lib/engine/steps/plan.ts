import { noteRedefinitions, noteRequest } from '../../activity/note.js';
import { describeDamage } from '../../contract/damage.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Job, Run } from '../../contract/steps.js';
import { ACTIONS, isReadOnly } from '../../core/actions.js';
import { type Turn, takeTurn } from '../../core/admission.js';
import { trackingDefinition } from '../../core/definition.js';
import { lacksGeneration } from '../../core/generation.js';
import { endTypeChange } from '../../core/group-type.js';
import { isProvisional } from '../../core/invariants.js';
import { hasWriters } from '../../core/leases.js';
import { anyState } from '../../core/preconditions.js';
import { laneOf, waitForPlace } from '../../core/queue.js';
import type { CohortRecord } from '../../core/record.js';
import { describeWait, holdMs, secondsToNextLook, type Wait, waitForLease } from '../../core/waits.js';
import { ensurePublished } from '../../store/directory/publish.js';
import { recordIfLost } from '../../store/losses.js';
import { leavePlace, stayInLine } from '../../store/queue.js';
import type { Change } from '../../store/record-store.js';
import { type Update, updateRecord } from '../../store/record-store.js';
import { registration } from '../../store/registry.js';
import { confirmReplicated } from '../../store/store.js';
import { checkForLoss } from '../checks/loss.js';
import { warnOfEviction } from '../checks/memory.js';
import { fingerprintUndone } from '../checks/rejected.js';
import { checkRollbackTarget } from '../checks/rollback-target.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { type Decision, decideNextStep, laneFor } from '../decide.js';
import { FEATURES, INPUTS } from '../features.js';
import { forgetInputs, hasOutdatedVersion, observeInputs, removeInputs } from '../inputs.js';
import { resetLossDetection, sealShards } from '../moving/generations.js';
import { asWriter } from '../moving/writer-lease.js';
import { makePermanent } from '../new-version.js';
import { seekPlace } from '../place.js';
import { afterReading } from '../reading/source-rows.js';
import { reportDamage, reportResult } from '../report.js';
import type { PlanTask } from '../request.js';
import { defineJob, recordOfNewCohort } from '../request.js';
import { applyMove, done, goTo, goToWaiting } from '../run.js';
import { sweep } from '../sweep.js';
import { awaitsReturn, noteEssence, withVault } from '../vaulting.js';

/** A rebuild after finishing an earlier move takes three. Many more mean that something keeps breaking. */
const MAX_ROUNDS = 8;

/**
 * Works out from the record what this request should do next. Every other step comes back here when
 * the record is not as it expected, which is what makes any replay safe.
 */
export function plan(task: PlanTask, context: StepContext): Promise<Run> {
  return withVault(task, context, () => takeTurns(task, context));
}

async function takeTurns(task: PlanTask, context: StepContext): Promise<Run> {
  const { store } = context;
  const { job: defined, redefine } = await defineJob(store, task);
  let run = goToWaiting({ ...task, job: defined }, 'Plan');
  if (await awaitsReturn(store, defined))
    return waiting(run, context, Date.now(), { what: 'its members to come back from the vault' });

  const startedAt = performance.now();
  for (;;) {
    const { job } = run;
    const { record, now, value: turn } = await admit(job, context, redefine);
    const wait = (cause: Wait, seconds?: number): Run => waiting(run, context, now, cause, seconds);

    if (turn.kind !== 'go') {
      // A sync that has let an edit pass stays in line. No edit reads a source, so neither then waits for the other.
      if (turn.kind === 'wait' && record.lease?.action === 'reconcile')
        await stayInLine(store, job.id, 'source', holdMs(job, now));
      else await leavePlace(store, job.id);
      if (turn.kind === 'wait') return wait(waitForLease(record));
      await sweep(store, record);
      return done(run, turn.result);
    }
    const placing = await seekPlace(run, context, now, performance.now() - startedAt);
    if (placing.kind === 'sleep') return wait(waitForPlace(job), placing.seconds);
    if (placing.kind === 'watched') continue;
    run = afterReading(run, record) ?? (await handOutWork(run, context, record, wait));
    if (run.next !== 'Plan') return run;
  }
}

function waiting(
  run: Run,
  context: StepContext,
  now: number,
  cause: Wait,
  waitSeconds = secondsToNextLook(run.job, now, cause.until),
): Run {
  const waitingFor = describeWait(cause);
  context.report({ phase: 'queued', done: 0, waitingFor });
  return goToWaiting(run, 'Wait', { waitSeconds, waitingFor, looks: (run.looks ?? 0) + 1 });
}

/** It gives Plan again if the work needs a place in another lane, and none is free. */
async function handOutWork(
  run: Run,
  context: StepContext,
  record: CohortRecord,
  wait: (cause: Wait) => Run,
): Promise<Run> {
  const { job } = run;
  if (run.rounds >= MAX_ROUNDS) throw tooManyRounds(record);

  const planned = await withLease(context, job, 'planning', async (lease) => {
    const decision = await decide(lease);
    if (decision.next === 'Wait') return wait(decision.wait);
    if (decision.next === 'Done') return done(run, decision.result);
    // Commit notes the others, but may have died just after it recorded the move.
    if (ACTIONS[job.action].pausing || (decision.next === 'Diff' && decision.move.request === job.id))
      await noteRequest(context.store, job);
    if (decision.next === 'Release')
      return done(run, reportResult(context, await context.indexHost.release(lease)));
    const lane = laneFor(decision, job);
    if (lane !== laneOf(job) && !(await lease.changeLane(lane)))
      return goTo({ ...run, job: { ...job, lane } }, 'Plan');
    if (run.rounds === 0) await warnOfEviction(context);
    const nextRound = { ...run, job: { ...job, lane }, rounds: run.rounds + 1 };
    if (decision.next === 'Diff') return applyMove(nextRound, decision.move);
    const { next, content = job.content, ...versions } = decision;
    return goTo({ ...nextRound, job: { ...job, content, lane } }, next, versions);
  });
  return planned ?? wait({ what: 'its turn' });
}

async function admit(
  job: Job,
  { store, indexHost }: StepContext,
  redefine: Change<void>,
): Promise<Update<Turn>> {
  const assertInReach = job.action === 'rollback' ? await checkRollbackTarget(store, job) : anyState;
  const assertHostAdmits = await indexHost.admission(store, job);
  const ofFeatures = await Promise.all(FEATURES.map(async (feature) => feature.admission?.(store, job)));
  const assertAdmitted = (record: CohortRecord): void => {
    assertHostAdmits(record);
    for (const check of [assertInReach, ...ofFeatures]) check?.(record, job);
  };
  let changed: string[] = [];
  const update = await updateRecord(
    store,
    job.cohort,
    (record, now) => {
      // The definition is updated even if a pause is about to end this sync.
      const isNew = !record.definition;
      changed = trackingDefinition(record, () => redefine(record, now)).filter(() => !isNew);
      return takeTurn(record, job, now, { assertAdmitted, isOutdated: hasOutdatedVersion });
    },
    async (now) => (await recordIfLost(store, job, now)) ?? recordOfNewCohort(job),
  );
  if (!isProvisional(update.record)) await store.redis.call(registration(store, job.cohort));
  await noteRedefinitions(store, [{ cohort: job.cohort, changed }], job);
  await noteEssence(store, update);
  await ensurePublished(store, update.record);
  return update;
}

async function decide(lease: CohortLease): Promise<Exclude<Decision, { next: 'ChangeType' }>> {
  const { store, job } = lease;
  await inspect(lease);
  const what = await lease.context.indexHost.prepare(lease);
  if (what) return { next: 'Wait', wait: { what } };
  const { value: decision } = await lease.update((record, now) => decideNextStep(record, job, now));
  if (decision.next !== 'ChangeType') return decision;

  // As a writer, so that a late invocation of this step cannot remove ids of the new type.
  await asWriter(lease, () => removeInputs(store, job.cohort));
  await confirmReplicated(store);
  await lease.update((record) => {
    forgetInputs(record);
    endTypeChange(record, job.groupType!);
  });
  return decide(lease);
}

/** Looks for what Redis has lost, and makes sure that a later loss will show. */
async function inspect(lease: CohortLease): Promise<void> {
  const { job } = lease;
  const rollsBack = job.action === 'rollback';
  const record = await checkForLoss(lease, ({ live, move, previous, hold }) => [
    live,
    move?.from,
    move?.to,
    rollsBack ? previous?.version : undefined,
    job.accept && hold?.version,
  ]);
  if (job.action === 'reconcile' && !job.keepContent)
    for (const { edits } of INPUTS) await edits?.takeUp(lease.store, record);
  if (!isReadOnly(job)) await observeInputs(lease, record);
  // Such a move is about to be dropped, and its version with it.
  if (rollsBack && record.move && (record.damage || record.move.rebuild))
    await fingerprintUndone(lease, record);
  if (record.damage) return reportDamage(lease.context, job.cohort, record.damage);

  // A delete may have removed its markers already. Undoing it adds every member again.
  const undoesDelete = rollsBack && record.live && record.move && !record.move.to;
  if (undoesDelete && !hasWriters(record)) {
    // With no markers, nothing shows a shard that has gone back to when the version still had its TTL.
    await makePermanent(lease.store, record, [record.live]);
    await resetLossDetection(lease);
  } else if (lacksGeneration(record) && !isReadOnly(job)) await sealShards(lease);
}

function tooManyRounds({ cohort, damage }: CohortRecord): CohortSyncError {
  const cause = damage ? `, because ${describeDamage(damage)}` : '';
  return new CohortSyncError(
    'DataDamaged',
    `Work on cohort ${quoted(cohort)} started over ${MAX_ROUNDS} times${cause}. ` +
      'Check that Redis is not evicting keys or losing shards and that the lease is not too short, then run it again.',
  );
}
