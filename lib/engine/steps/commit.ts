import { noteRequest } from '../../activity/note.js';
import type { Result } from '../../contract/result.js';
import { isJudged, type Run } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { contentOf } from '../../core/content.js';
import { noteDrift } from '../../core/health.js';
import { holdStaged } from '../../core/hold.js';
import { releaseLease } from '../../core/leases.js';
import { commitMove } from '../../core/moves.js';
import { type CohortRecord, storedVersion, versionOf } from '../../core/record.js';
import { liftRejections, reject } from '../../core/rejections.js';
import { isFinished, markExported } from '../../core/staging.js';
import { targetOf } from '../../core/targets.js';
import { beginRecording } from '../../history/rules.js';
import { findUndoing } from '../../history/undo.js';
import { fixScheme } from '../../schemes/loading.js';
import { adoptScheme, schemeOfVersions } from '../../schemes/rules.js';
import type { Versions } from '../../store/compare.js';
import { MemberIndex } from '../../store/member-index.js';
import type { Change } from '../../store/record-store.js';
import { Brake, VersionHeld } from '../checks/brake.js';
import { findDeparture } from '../checks/departure.js';
import { estimateDiff, sizeAfter } from '../checks/estimate.js';
import { checkForLoss } from '../checks/loss.js';
import { assertMemoryForIndex } from '../checks/memory.js';
import { findRejections, markOf } from '../checks/rejected.js';
import { assertWithinMaxSize, deriveWithinMaxSize, mayBeTooLarge } from '../checks/size.js';
import { heldResult, readOnlyResult, type Verdict } from '../checks/verdict.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { derivesTarget } from '../decide.js';
import { type Derived, reviseSpares } from '../derive.js';
import { estimateLoad } from '../footprint.js';
import { hasLaterEdits } from '../inputs.js';
import { resetLossDetection, sealShards } from '../moving/generations.js';
import { makePermanent } from '../new-version.js';
import { endUnchanged } from '../reading/ending.js';
import { endIdle } from '../reconcile.js';
import { reportResult } from '../report.js';
import { applyMove, done, goTo } from '../run.js';
import { sweep } from '../sweep.js';
import { assertNoLossSince, noteEssence } from '../vaulting.js';

/** Judges what a move would do, and records the move. A read-only request ends here, with the figures. */
export async function commit(run: Run, context: StepContext): Promise<Run> {
  const { job } = run;
  const next = await withLease(context, job, 'checking', async (lease) => {
    lease.require((record) => ownsItsVersions(record, run));
    const record = await lease.renew();
    return job.content ? commitContent(lease, run, record) : commitStored(lease, run, record);
  });
  return next ?? goTo(run, 'Plan');
}

/** New content is judged as it came, against the live version's. The inputs go on top of it afterwards. */
async function commitContent(lease: CohortLease, run: Run, record: CohortRecord): Promise<Run | undefined> {
  const { job, context } = lease;
  // A snapshot has the overridden ids, which would count as changes.
  const { overrides, damaged } = versionOf(record, record.live) ?? {};
  const snapshot = overrides && !damaged ? undefined : run.snapshot;
  const from = snapshot ? storedVersion(record, snapshot) : contentOf(record, record.live);
  const to = storedVersion(record, run.ingested);
  const exported = await markOf(lease, record, to);
  const rejections = isJudged(job) ? await findRejections(lease, record, to, exported) : [];
  const verdict = await judge(lease, record, { from, to }, rejections.length > 0);
  if (isReadOnly(job)) return endReadOnly(lease, run, record, verdict);

  const isSame = verdict.estimate.added + verdict.estimate.removed === 0 && record.live && !run.snapshot;
  if (isSame && !hasLaterEdits(record, job)) {
    const version = versionOf(record, run.ingested);
    return endIfWhole(lease, run, (current, now) => endUnchanged(current, job, now, { version }));
  }
  if (verdict.reason) {
    const result = heldResult(record, job, verdict);
    await lease.update((current, now) => holdStaged(current, job, now, result));
    throw new VersionHeld(reportResult(context, result));
  }

  const target = await deriveWithinMaxSize(lease, record, { base: run.ingested });
  return begin(lease, run, target, verdict, (current) => {
    liftRejections(current, rejections);
    markExported(current, target.id!, exported);
  });
}

/** For a request whose target is a stored version, or is derived from one. */
async function commitStored(lease: CohortLease, run: Run, found: CohortRecord): Promise<Run | undefined> {
  const { job } = lease;
  if (found.move && !isReadOnly(job)) return undefined;
  // An invocation that is held up must not go on from a version that its twin has replaced meanwhile.
  if (!isReadOnly(job))
    lease.require((current) => ownsItsVersions(current, run) && current.live === found.live);
  const reconciles = job.action === 'reconcile';
  const record = reconciles ? await reviseSpares(lease, found) : found;
  const base = targetOf(record, job);
  const undoing = await findUndoing(lease.store, record, job);
  const target = derivesTarget(record, job)
    ? await deriveWithinMaxSize(lease, record, {
        base,
        keepContent: !reconciles || job.keepContent,
        extra: undoing,
      })
    : { record, id: base, holds: {} };
  if (reconciles && target.id === record.live && !run.snapshot)
    return endIfWhole(lease, run, (current, now) => endIdle(current, job, now, target.holds));

  const from = storedVersion(record, run.snapshot ?? record.live);
  const verdict = await judge(
    lease,
    target.record,
    { from, to: storedVersion(target.record, target.id) },
    false,
  );
  if (isReadOnly(job)) return endReadOnly(lease, run, record, verdict);
  return begin(lease, run, target, verdict, (current) => reject(current, undoing?.exports ?? []));
}

async function endReadOnly(
  lease: CohortLease,
  run: Run,
  record: CohortRecord,
  verdict: Verdict,
): Promise<Run> {
  const { added, removed } = verdict.estimate;
  const memory =
    lease.job.action === 'dry-run' ? await estimateLoad(lease.store, record, verdict) : undefined;
  await lease.update((current, now) => {
    if (lease.job.action === 'verify') noteDrift(current, added + removed);
    releaseLease(current, now);
  });
  const { job, context } = lease;
  return done(
    run,
    reportResult(context, { ...readOnlyResult(record, job, verdict, context.showsIds), memory }),
  );
}

/** Ends the request, unless Redis has lost something: a result of "unchanged" also promises that the index is right. */
async function endIfWhole(lease: CohortLease, run: Run, end: Change<Result>): Promise<Run | undefined> {
  if ((await checkForLoss(lease, ({ live }) => [live])).damage) return undefined;
  const ending = await lease.update(end);
  await noteEssence(lease.store, ending);
  return done(run, reportResult(lease.context, ending.value));
}

/** Makes the version permanent, and records the move to it. `alongside` joins that write. */
async function begin(
  lease: CohortLease,
  run: Run,
  { record, id }: Pick<Derived, 'record' | 'id'>,
  { estimate }: Verdict,
  alongside: Change<void>,
): Promise<Run> {
  const { job, store, context } = lease;
  await assertNoLossSince(store);
  await assertMemoryForIndex(store, new MemberIndex(store, record), estimate);
  const firstScheme = id && !schemeOfVersions(record) && (await fixScheme(lease, record));
  if (id) await context.indexHost.beforeMove(lease, id);
  await makePermanent(store, record, [run.ingested || record.derived ? id : undefined, run.snapshot]);
  await (record.live || record.damage ? sealShards(lease) : resetLossDetection(lease));

  const ends = { from: run.snapshot ?? record.live, to: id, rebuild: run.snapshot !== undefined };
  const { record: committed, value: move } = await lease.update((current, now) => {
    const started = commitMove(current, job, now, ends);
    if (firstScheme) adoptScheme(current, firstScheme);
    beginRecording(current, job.settings);
    alongside(current, now);
    return started;
  });
  await noteRequest(store, job);
  await sweep(store, committed);
  return applyMove(run, move);
}

function ownsItsVersions(record: CohortRecord, { ingested, snapshot }: Run): boolean {
  const owns = (id: string): boolean =>
    [record.staged, record.scratch, record.hold?.version].includes(id) && isFinished(record, id);
  return [ingested, snapshot].every((id) => id === undefined || owns(id));
}

/** Compares buckets until the move clearly passes the brake, or all of them where exact figures are needed. */
async function judge(
  lease: CohortLease,
  record: CohortRecord,
  versions: Versions,
  wasRolledBack: boolean,
): Promise<Verdict> {
  const { job } = lease;
  const brake = new Brake(record, job, versions, wasRolledBack);
  const nearMaxSize = mayBeTooLarge(job, versions.to);
  // A held version has lain in Redis for a while, so all that it would change is read before the index is touched.
  const mayStopEarly = !isReadOnly(job) && !nearMaxSize && job.content?.kind !== 'held';
  let estimate = await estimateDiff(
    lease,
    versions,
    (soFar) => mayStopEarly && soFar.added + soFar.removed > 0 && brake.clearlyPasses(soFar),
  );
  if (nearMaxSize) await assertWithinMaxSize(lease, sizeAfter(estimate));
  if (brake.isReleased) return { versions, estimate, reason: undefined };

  let departure = await findDeparture(lease, record, versions, estimate);
  if (departure && estimate.coverage < 1) {
    estimate = await estimateDiff(lease, versions);
    departure = await findDeparture(lease, record, versions, estimate);
  }
  const reasons = [brake.judge(estimate), departure].filter((reason) => reason !== undefined);
  return { versions, estimate, reason: reasons.join(' ') || undefined };
}
