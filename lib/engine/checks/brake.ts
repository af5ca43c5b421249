// Holds back a version that looks more like a broken export than a change in the cohort.

import { totalOf } from '../../blocks/manifest.js';
import { CohortSyncError } from '../../contract/errors.js';
import { formatCount, sum } from '../../contract/figures.js';
import { isSameFormula } from '../../contract/formula.js';
import { describeHold, type Result } from '../../contract/result.js';
import type { Settings } from '../../contract/settings.js';
import { isJudged, type Job } from '../../contract/steps.js';
import { contentDigestOf, contentOf, formulaOf } from '../../core/content.js';
import { type CohortRecord, versionOf } from '../../core/record.js';
import type { Versions } from '../../store/compare.js';
import { type DiffEstimate, sizeAfter } from './estimate.js';

/** A smaller cohort may well turn over between refreshes, so only its size is watched. */
const SMALLEST_BRAKED = 1000;
const LEAST_SHRINKAGE = 10;
/** Unless a limit is set, a cohort may grow to ten times its size, or by fewer than 1,000 members. */
const USUAL_GROWTH = { share: 9, members: 999 };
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
  /** A person has let the version pass, or it is not for the brake to judge. */
  readonly isReleased: boolean;
  readonly #settings: Settings;
  readonly #versions: Versions;
  /** Why the version is held whoever it removes. */
  readonly #objection: string | undefined;
  /** The export is judged as it came, so these count as members that stay. */
  readonly #erasedRows: number;
  /** Growth is measured from here and not from a snapshot, as a rebuild may find the index all but empty. */
  readonly #liveSize: number;
  /** The members are lost, and their number is all that there is to judge by. */
  readonly #knowsOnlySize: boolean;

  constructor(record: CohortRecord, job: Job, versions: Versions, wasRolledBack: boolean) {
    const digest = contentDigestOf(record, versions.to.version);
    this.#erasedRows = versionOf(record, versions.to.version)?.rows?.erased ?? 0;
    this.#settings = job.settings;
    this.#versions = versions;
    const lostSize = record.lost && !record.live ? record.lastWhole?.size : undefined;
    this.#knowsOnlySize = Boolean(lostSize);
    this.#liveSize = lostSize ?? contentOf(record, record.live).size ?? 0;
    const isEmpty = totalOf(versions.to.manifest, 'ids') + this.#erasedRows === 0;

    // The inputs of the formula in force have passed their own brakes.
    const isFollowing = isSameFormula(versionOf(record, versions.to.version)?.formula, formulaOf(record));
    if (
      !isJudged(job) ||
      isFollowing ||
      job.force ||
      [job.accept, contentDigestOf(record, record.live)].includes(digest)
    ) {
      this.isReleased = true;
      return;
    }
    if (job.accept) this.#objection = `It is not the accepted version ${job.accept}, which is not stored.`;
    else if (wasRolledBack) this.#objection = 'It has the content that was rolled back.';
    else if (isEmpty && !job.settings.allowEmpty) this.#objection = 'It is empty.';
    this.isReleased = isEmpty && !this.#objection;
  }

  /** Whether the buckets compared so far show that the version passes. Anything near a limit is counted in full. */
  clearlyPasses({ coverage, before, removed }: DiffEstimate): boolean {
    if (this.#objection || coverage < LEAST_COVERAGE) return false;
    const { from, to } = this.#versions;
    if (this.isReleased) return true;
    if (this.#knowsOnlySize) return false;
    if (from.size === 0) return true;

    // The manifest counts repeats too, so the version has at most this many members.
    if (this.#judgeGrowth(totalOf(to.manifest, 'ids'))) return false;
    const threshold = this.#settings.brakeThreshold;
    const shrinkage = sum(
      from.manifest.map(({ ids }, bucket) => Math.max(0, ids - to.manifest[bucket]!.ids)),
    );
    return (
      before * threshold >= LEAST_EXPECTED_REMOVALS &&
      removed < (before * threshold) / 2 &&
      shrinkage < (totalOf(from.manifest, 'ids') * threshold) / 2
    );
  }

  /** Why the version is held, if it is. A comparison stops early only once it clearly passes. */
  judge(estimate: DiffEstimate): string | undefined {
    if (this.#objection || this.isReleased || estimate.coverage < 1) return this.#objection;
    const size = sizeAfter(estimate);
    const shrinkage = {
      before: this.#liveSize,
      added: 0,
      removed: Math.max(0, this.#liveSize - size - this.#erasedRows),
    };
    return (
      this.#judgeGrowth(size) ??
      this.#judgeLoss(this.#knowsOnlySize ? { ...estimate, ...shrinkage } : estimate)
    );
  }

  #judgeGrowth(size: number): string | undefined {
    const { brakeGrowth } = this.#settings;
    const { share, members } = brakeGrowth === undefined ? USUAL_GROWTH : { share: brakeGrowth, members: 0 };
    const [before, gain] = [this.#liveSize + this.#erasedRows, size - this.#liveSize];
    if (this.#liveSize === 0 || gain <= Math.max(before * share, members)) return undefined;
    return `It would grow the ${formatCount(before)} members by ${percent(gain / before)}, and the limit is ${percent(share)}.`;
  }

  #judgeLoss({ added, removed, ...estimate }: DiffEstimate): string | undefined {
    const { brakeThreshold: threshold, brakeMinimum = SMALLEST_BRAKED } = this.#settings;
    const before = estimate.before && estimate.before + this.#erasedRows;
    const isSmall = before < brakeMinimum;
    const loss = isSmall ? removed - added : removed;
    if (loss <= before * threshold || (isSmall && loss < LEAST_SHRINKAGE)) return undefined;
    const [share, members] = [percent(loss / before), `the ${formatCount(before)} members`];
    const change = isSmall ? `shrink ${members} by ${share}` : `remove ${share} of ${members}`;
    return `It would ${change}, and the limit is ${percent(threshold)}.`;
  }
}

function percent(share: number): string {
  return share.toLocaleString('en-US', { style: 'percent', maximumFractionDigits: 2 });
}
