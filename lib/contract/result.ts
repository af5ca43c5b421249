import * as z from 'zod';
import { quoted } from './errors.js';
import { formatCount } from './figures.js';
import { labelsSchema } from './labels.js';
import { notesSchema } from './notes.js';
import { reportedActionSchema } from './request.js';

const changeSchema = z.object({
  action: reportedActionSchema,
  size: z.number(),
  added: z.number(),
  removed: z.number(),
});

/** An execution's output. For `planned`, `held` and `drifted`, the figures are what would change. */
export const resultSchema = changeSchema.extend({
  cohort: z.string(),
  ...labelsSchema.shape,
  outcome: z.enum(['promoted', 'unchanged', 'superseded', 'planned', 'held', 'drifted', 'released']),
  digest: z.string().optional(),
  rows: z.object({ read: z.number(), empty: z.number(), repeated: z.number() }).optional(),
  /** Rows that were left out because their ids are erased. */
  erased: z.number().optional(),
  /** Which column was read, which lines were skipped, and which rows do not look like ids. */
  notes: notesSchema.optional(),
  samples: z.object({ added: z.array(z.string()), removed: z.array(z.string()) }).optional(),
  /** About how many more bytes Redis would hold after a planned load, which may be negative, and at most during it. */
  memory: z.object({ added: z.number(), peak: z.number() }).optional(),
  /** Why it was superseded, ignored, held or drifted, or why a real run of a planned one would be held. */
  reason: z.string().optional(),
  /** A sync has removed most of the cohort, or a rollback has discarded pushes. */
  warning: z.string().optional(),
  /** The version that is held is a pushed list. */
  pushed: z.boolean().optional(),
  /** The changes were worked out from the index itself. */
  rebuilt: z.boolean().optional(),
  /** Automatic refreshes are paused. */
  paused: z.boolean().optional(),
  /** An earlier request's unfinished move, which this execution finished first. */
  earlier: changeSchema.optional(),
  /** The computed cohorts that the client then changed, and a sentence for each that could not follow. */
  followed: z.array(changeSchema.extend({ cohort: z.string() })).optional(),
  notFollowed: z.array(z.string()).optional(),
});
export type Result = z.infer<typeof resultSchema>;
export type Samples = NonNullable<Result['samples']>;
export type Outcome = Result['outcome'];

/** The figures of a held version, and the way on. */
export function describeHold(result: Result): string {
  const { cohort, reason, size, added, removed } = result;
  return (
    `A version of cohort ${quoted(cohort)} is held, and the index is unchanged. ${reason} ` +
    `It has ${formatCount(size)} members, and would add ${formatCount(added)} and remove ${formatCount(removed)}. ` +
    describeAcceptance(result)
  );
}

export function describeAcceptance({ digest }: Result): string {
  return `If that version is right, run sync with --accept ${digest}, which loads exactly that.`;
}
