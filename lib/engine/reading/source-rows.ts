// From a source's rows to a version that the record knows, whether one worker reads them or several.

import { addManifests, digestOf, encodeManifest, totalOf } from '../../blocks/manifest.js';
import { type Shapes, ShapeTally } from '../../blocks/shapes.js';
import { sum } from '../../contract/figures.js';
import type { Job, Run } from '../../contract/steps.js';
import { sourceOf } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import type { CohortRecord } from '../../core/record.js';
import { type NewVersionRole } from '../../core/staging.js';
import type { Version } from '../../core/version.js';
import { readErasures } from '../../erasure/list.js';
import { sievedWith } from '../../erasure/rules.js';
import { schemeOfReading } from '../../schemes/rules.js';
import { converterFor } from '../../schemes/stored-ids.js';
import type { ReadContext, Reading } from '../../sources/reading.js';
import { checkForLoss } from '../checks/loss.js';
import type { CohortLease } from '../cohort-lease.js';
import { OutOfTime, TooSlowToRead } from '../context.js';
import { type NewVersion, type Written, writeVersion } from '../new-version.js';
import { reportResult } from '../report.js';
import { done, goTo, goToWaiting } from '../run.js';
import { sweep } from '../sweep.js';
import { finishIngest } from './ending.js';

/** After a longer wait for the source to start, a retry may have more time to read it. */
const LONGEST_USUAL_WAIT_MS = 150_000;

/** A source's rows as they were stored. */
export interface Sieved extends Omit<Written<unknown>, 'value'> {
  /** The revision of the list of erased ids that they were checked against. */
  readonly sieved: number;
  /** Of the ids that were hashed on the way. */
  readonly shapes?: Shapes | undefined;
}

export function roleOf(job: Job): NewVersionRole {
  return isReadOnly(job) ? 'scratch' : 'staged';
}

/**
 * The only way by which a source's rows reach a version, be they all of it or one share.
 * Running out of time is final here, as a retry would only run out again.
 */
export async function writeRows<T>(
  lease: CohortLease,
  version: NewVersion,
  onProgress: ReadContext['onProgress'],
  read: (context: ReadContext) => Promise<T>,
): Promise<Written<T> & Sieved> {
  const { job, context, store } = lease;
  const groupType = job.groupType ?? version.record.groupType;
  const { head, sieve } = await readErasures(store, groupType);
  // A pushed list holds stored ids already.
  const converter =
    !sourceOf(job) || store.keys.hostedIndex
      ? undefined
      : await converterFor(store, groupType, schemeOfReading(version.record));
  const tally = new ShapeTally();
  const startedAt = performance.now();
  let waitedMs: number | undefined;
  try {
    const written = await writeVersion(lease, { ...version, sieve }, (sink) =>
      read({
        sink,
        signal: lease.signal,
        maxSize: job.settings.maxSize,
        groupType,
        isAutomatic: job.automatic,
        converter: converter?.watched((id) => tally.add(() => id)),
        onProgress: (bytes, total) => {
          waitedMs ??= performance.now() - startedAt;
          onProgress(bytes, total);
        },
        onQuote: context.quote,
      }),
    );
    return { ...written, sieved: head.revision, shapes: tally.seen > 0 ? tally.shapes() : undefined };
  } catch (error) {
    const overran = context.signal.reason instanceof OutOfTime;
    throw overran && waitedMs !== undefined && waitedMs <= LONGEST_USUAL_WAIT_MS
      ? new TooSlowToRead()
      : error;
  }
}

/** Records a source that has been read to its end, and says where the request goes next. */
export async function endReading(
  lease: CohortLease,
  run: Run,
  id: string,
  rows: Sieved,
  reading: Exclude<Reading, { kind: 'split' }>,
): Promise<Run> {
  const { job } = run;
  const version = reading.kind === 'read' ? versionFrom(lease, rows, reading) : undefined;
  // Plan's check for losses may be hours old by now, and a result of "unchanged" also promises that the index is
  // right.
  if (!isReadOnly(job)) await checkForLoss(lease, ({ live }) => [live]);
  const { record, value: ending } = await lease.update((current, now) =>
    finishIngest(current, job, now, id, version),
  );
  if (ending) return done(run, reportResult(lease.context, ending));
  await sweep(lease.store, record);
  const read: Run = { ...run, job: { ...job, lane: 'refresh' }, ingested: id };
  return (await lease.changeLane('refresh')) ? afterReading(read, record)! : goToWaiting(read, 'Plan');
}

/** Where a request goes with the version that it has read. Undefined if it has none, or has lost it with its lease. */
export function afterReading(run: Run, record: CohortRecord): Run | undefined {
  const { job, ingested } = run;
  if (!job.content || ingested === undefined || record[roleOf(job)] !== ingested) return undefined;
  return goTo(run, record.damage && !isReadOnly(job) ? 'Snapshot' : 'Commit', { ingested });
}

function versionFrom(
  { context }: CohortLease,
  { manifest, leftOut, sieved, shapes }: Sieved,
  reading: Extract<Reading, { kind: 'read' }>,
): Version {
  context.count('RowsRead', reading.rows);
  context.count('OddRows', sum(reading.notes?.odd.map(({ count }) => count) ?? []));
  const erased = totalOf(leftOut, 'ids') || undefined;
  return {
    manifest: encodeManifest(manifest),
    digest: digestOf(manifest),
    // The source is judged as it came.
    contentDigest: erased ? digestOf(addManifests([manifest, leftOut])) : undefined,
    holds: reading.holds ? { ...reading.holds, ...sievedWith(sieved) } : sievedWith(sieved),
    formula: reading.formula,
    rows: { read: reading.rows, empty: reading.emptyRows, erased },
    notes: reading.notes,
    shapes,
    origin: reading.origin,
    written: reading.written,
    edited: reading.edited,
  };
}
