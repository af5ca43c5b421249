// What the record knows of a cohort's formula. The one *in force* made the live version, and the cohort follows its
// inputs. An *awaited* one is a config's, and has yet to be loaded.

import * as z from 'zod';
import { type Formula, isSameFormula } from '../contract/formula.js';
import { formulaOf } from '../core/content.js';
import { partOfRecord } from '../core/part.js';
import { type CohortRecord, type Draft, heldBy } from '../core/record.js';
import type { Release, Waiting } from '../feature/input.js';

export const COMPUTED = 'computed';
export const TOO_LARGE = 'Its inputs would make it too large. Raise --max-size, and sync it.';

const sightingSchema = z.object({
  /** Stands for the formula in force with its inputs' live versions. Unlike other revisions, it does not rise. */
  revision: z.number(),
  /** Why that formula cannot be worked out now, and the same for the awaited one. */
  obstacle: z.string().optional(),
  awaitedObstacle: z.string().optional(),
});
/** How the inputs stood when they were last looked at. */
export type Sighting = z.infer<typeof sightingSchema>;

export const computedPart = partOfRecord(
  COMPUTED,
  z.object({
    sighting: sightingSchema,
    /** When the sighting last changed, and what that time was when a request last ended well. */
    sightedAt: z.number(),
    followedAt: z.number().optional(),
    /** This revision would have taken the cohort past `maxSize`. */
    tooLarge: z.number().optional(),
  }),
);

export function noteSighting(record: Draft, now: number, sighting: Sighting): void {
  computedPart.set(record, { ...computedPart.of(record), sighting, sightedAt: now });
}

export function awaitedFormula({ definition }: CohortRecord): Formula | undefined {
  return definition?.isSourceNew ? definition.source?.formula : undefined;
}

/** The formula that says which cohorts this one depends on. */
export function leadingFormula(record: CohortRecord): Formula | undefined {
  return formulaOf(record) ?? awaitedFormula(record);
}

/** What the cohort lacks of its inputs. A new formula comes before following the old one. */
export function waitingFormula(record: CohortRecord, { force }: Release = {}): Waiting | undefined {
  const state = computedPart.of(record);
  if (!state) return undefined;
  const { revision, obstacle, awaitedObstacle } = state.sighting;
  const [inForce, awaited] = [formulaOf(record), awaitedFormula(record)];
  const blocked = (reason: string): Waiting => ({ kind: 'blocked', reason });
  const unlessPaused = (waiting: Waiting): Waiting =>
    record.paused
      ? blocked(`It does not follow its inputs while it is paused, as ${record.paused.reason}.`)
      : waiting;
  const whole = (formula: Formula): Waiting =>
    unlessPaused({ kind: 'list', content: { kind: 'formula', formula, replaces: {} } });

  const isHeld = record.held !== undefined && isSameFormula(awaited, record.hold?.content.formula);
  if (awaited && !awaitedObstacle && !isHeld) return whole(awaited);
  if (!inForce) return awaitedObstacle ? blocked(awaitedObstacle) : undefined;
  if (obstacle) return blocked(obstacle);
  if (!record.live || record.lost || record.damage) return whole(inForce);
  if (heldBy(record, record.live, COMPUTED).revision === revision) return undefined;
  if (state.tooLarge === revision && !force) return blocked(TOO_LARGE);
  return unlessPaused({ kind: 'edits' });
}

export function refuseRevision(record: Draft, revision: number): void {
  const state = computedPart.edit(record);
  if (state) state.tooLarge = revision;
}

/** For the end of a request that has found or made a version live. */
export function settleFormula(record: Draft): void {
  const state = computedPart.edit(record);
  if (state) state.followedAt = state.sightedAt;
  if (isSameFormula(awaitedFormula(record), formulaOf(record))) record.definition!.isSourceNew = undefined;
}

/** A deleted cohort that a config still lists is loaded again once it is resumed. */
export function forgetFormula(record: Draft): void {
  computedPart.set(record, undefined);
  if (record.definition?.listed && record.definition.source?.formula) record.definition.isSourceNew = true;
}
