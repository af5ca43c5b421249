import * as z from 'zod';
import { orFormula } from './formula.js';
import { schemeOptionsSchema } from './id-scheme.js';
import { attributionSchema, labelsSchema } from './labels.js';
import { cohortIdSchema, digestSchema, groupTypeSchema } from './names.js';
import { settingOverridesSchema } from './settings.js';
import { sourceSchema } from './source.js';
import { staleAfterSchema } from './staleness.js';

/** `reconcile` brings a cohort up to date with all that waits: an unfinished move, pins, erasures and pushes. */
export const actionSchema = z.enum([
  'sync',
  'dry-run',
  'verify',
  'repair',
  'rollback',
  'delete',
  'release',
  'reconcile',
]);

export type Action = z.infer<typeof actionSchema>;

/**
 * Results and history name a reconcile after its work: `edit` if it keeps the content, `sync` if it loads a pushed
 * list, and otherwise `apply`.
 */
export const reportedActionSchema = z.enum([...actionSchema.exclude(['reconcile']).options, 'edit', 'apply']);
export type ReportedAction = z.infer<typeof reportedActionSchema>;

export type AnyAction = Action | ReportedAction;

/** An execution's input. */
export const requestSchema = z.strictObject({
  cohort: cohortIdSchema,
  /** `adopt` is a sync whose source is the evaluation-proxy's own copy of the cohort. */
  action: z.enum([...actionSchema.options, 'adopt']).default('sync'),
  source: orFormula(sourceSchema).optional(),
  /** The default is the cohort's own group type, or `User` for a new cohort. */
  groupType: groupTypeSchema.optional(),
  ...schemeOptionsSchema.shape,
  /** From a schedule or an event. It respects a pause and gives way to requests made by people. */
  automatic: z.boolean().default(false),
  /** With a sync: from now on, the cohort is stale when none has succeeded for this long. False is never. */
  staleAfter: staleAfterSchema.optional(),
  /** With a sync: from now on, the cohort has these. */
  ...labelsSchema.shape,
  ...attributionSchema.shape,
  /** With a reconcile: it applies pins and erasures, and leaves pushes waiting. */
  keepContent: z.boolean().optional(),
  force: z.boolean().default(false),
  accept: digestSchema.optional(),
  /** From `status`. A rollback is refused if it would no longer undo what that status showed. */
  rollbackToken: z.string().max(100).optional(),
  /** The version, as `history` names it, that a rollback returns to. */
  to: z.int().positive().optional(),
  /** The request is refused unless this version is still live, or none for 0, and what it accepts is still held. */
  ifVersion: z.int().min(0).optional(),
  settings: settingOverridesSchema.optional(),
});
export type Request = z.input<typeof requestSchema>;
