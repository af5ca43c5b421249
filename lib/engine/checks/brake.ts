// Holds back a version that looks more like a broken export than a change in the cohort.

import { totalOf } from '../../blocks/manifest.js';
import { CohortSyncError } from '../../contract/errors.js';
import { formatCount, sum } from '../../contract/figures.js';
import { describeHold, type Result } from '../../contract/result.js';
import { isJudged, type Job } from '../../contract/steps.js';
import { contentDigestOf } from '../../core/content.js';
import { type CohortRecord, versionOf } from '../../core/record.js';
import type { Versions } from '../../store/compare.js';
import type { DiffEstimate } from './estimate.js';

/** A smaller cohort may well lose most of its members between refreshes. */
const SMALLEST_BRAKED = 1000;
const LEAST_COVERAGE = 1 / 16;
/** Seeing under half of so many expected removals by chance is more than ten standard deviations out. */
const LEAST_EXPECTED_REMOVALS = 500;

export class VersionHeld extends CohortSyncError {
  readonly result: Result;

  constructor(result: Result) {
    super('VersionHeld', describeHold(result));
    this.result = result;
  }
}

export class Brake {
  readonly #job: Job;
  readonly #versions: Versions;
  /** Why the version is held whoever it removes. */
  readonly #objection: string | undefined;
  readonly #released: boolean;
  /** The export is judged as it came, so these count as members that stay. */
  readonly #erasedRows: number;

  constructor(record: CohortRecord, job: Job, versions: Versions, wasRolledBack: boolean) {
    const digest = contentDigestOf(record, versions.to.version);
    this.#erasedRows = versionOf(record, versions.to.version)?.rows?.erased ?? 0;
    this.#job = job;
    this.#versions = versions;
    this.#released =
      !isJudged(job) || job.force || [job.accept, contentDigestOf(record, record.live)].includes(digest);

    if (this.#released) this.#objection = undefined;
    else if (job.accept)
      this.#objection = `It is not the accepted version ${job.accept}: the source has changed.`;
    else if (wasRolledBack) this.#objection = 'It has the content that was rolled back.';
    else if (totalOf(versions.to.manifest, 'ids') + this.#erasedRows === 0) this.#objection = 'It is empty.';
  }

  /** Whether the buckets compared so far show that the version passes. Anything near the threshold is counted in full. */
  clearlyPasses({ coverage, before, removed }: DiffEstimate): boolean {
    if (this.#objection || coverage < LEAST_COVERAGE) return false;
    const { from, to } = this.#versions;
    if (this.#released || from.size === 0) return true;

    const { brakeThreshold: threshold, brakeGrowth } = this.#job.settings;
    // The manifest counts repeats too, so the version has at most this many members.
    const most = totalOf(to.manifest, 'ids');
    if (brakeGrowth !== undefined && most > (from.size ?? 0) * (1 + brakeGrowth)) return false;
    const shrinkage = sum(
      from.manifest.map(({ ids }, bucket) => Math.max(0, ids - to.manifest[bucket]!.ids)),
    );
    return (
      before * threshold >= LEAST_EXPECTED_REMOVALS &&
      removed < (before * threshold) / 2 &&
      shrinkage < (totalOf(from.manifest, 'ids') * threshold) / 2
    );
  }

  /** Why the version is held, if it is. */
  judge({ added, removed, coverage, ...estimate }: DiffEstimate): string | undefined {
    const before = estimate.before && estimate.before + this.#erasedRows * coverage;
    if (this.#objection || this.#released) return this.#objection;
    const { brakeThreshold: threshold, brakeMinimum = SMALLEST_BRAKED, brakeGrowth } = this.#job.settings;
    // A comparison stops early only once growth has been ruled out.
    if (brakeGrowth !== undefined && coverage === 1 && before > 0 && added - removed > before * brakeGrowth) {
      return (
        `It would grow the ${formatCount(before)} members by ${percent((added - removed) / before)}, ` +
        `and the limit is ${percent(brakeGrowth)}.`
      );
    }
    if (before < brakeMinimum || removed <= before * threshold) return undefined;
    return (
      `It would remove ${percent(removed / before)} of the ${formatCount(before)} members, ` +
      `and the limit is ${percent(threshold)}.`
    );
  }
}

function percent(share: number): string {
  return share.toLocaleString('en-US', { style: 'percent', maximumFractionDigits: 2 });
}
