import * as z from 'zod';
import { configuredCohortSchema } from './configuration.js';
import { type Formula, formulaSchema } from './formula.js';
import type { Action, ReportedAction } from './request.js';
import { actionSchema, requestSchema } from './request.js';
import { resultSchema } from './result.js';
import { resolveSettings, settingOverridesSchema } from './settings.js';
import type { Source } from './source.js';
import { originSchema, sourceSchema } from './source.js';

/** The Task states, each of which is a Lambda in functions/. */
export const STEP_NAMES = ['Plan', 'Ingest', 'Snapshot', 'Commit', 'Diff', 'Promote'] as const;
export type StepName = (typeof STEP_NAMES)[number];

/** Every Task state. */
export const TASK_NAMES = [...STEP_NAMES, 'ReadShare', 'Merge'] as const;
export type TaskName = (typeof TASK_NAMES)[number];

/** Ingest's Lambda also runs the two states that read a split export, as it alone may reach sources. */
export function lambdaOf(task: TaskName): StepName {
  return task === 'ReadShare' || task === 'Merge' ? 'Ingest' : task;
}

/** Lambda's maximum. Diff and Snapshot continue in a further invocation; the other steps must fit. */
export const STEP_TIMEOUT_SECONDS = 900;

/** A whole list that waits in an input, at this revision of it. */
const listSchema = z.object({ input: z.string(), revision: z.number() });
type List = z.output<typeof listSchema>;

/** By input: the content replaces the edits up to this revision, and later ones go on top of it. */
const replaces = z.record(z.string(), z.number()).default({});

/** A version that the brake has held, and that is stored. `list` or `formula` is what it was read from. */
export const heldContentSchema = z.object({
  kind: z.literal('held'),
  list: listSchema.optional(),
  formula: formulaSchema.optional(),
  replaces,
});
export type HeldContent = z.output<typeof heldContentSchema>;

/** Where the whole new content of a cohort comes from. */
const contentSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('export'), source: sourceSchema, replaces }),
  z.object({ kind: z.literal('formula'), formula: formulaSchema, replaces }),
  /** It may be the cohort's own content, on its way back after a loss. */
  listSchema.extend({ kind: z.literal('list'), isReturning: z.boolean().optional(), replaces }),
  heldContentSchema,
  /** The copy that the host of the index has. */
  z.object({ kind: z.literal('host'), replaces }),
]);
export type Content = z.output<typeof contentSchema>;
export type ReadableContent = Exclude<Content, HeldContent>;

export function listOf(content: Content | undefined): List | undefined {
  if (content?.kind === 'list') return { input: content.input, revision: content.revision };
  return content?.kind === 'held' ? content.list : undefined;
}

export function formulaIn(content: Content | undefined): Formula | undefined {
  return content && 'formula' in content ? content.formula : undefined;
}

/** The queue has separate places for reading a source, for a refresh's work on Redis, and for edits. */
const laneSchema = z.enum(['source', 'refresh', 'edit']);
export type Lane = z.output<typeof laneSchema>;

/** A request, with its identity and every setting decided. */
const jobSchema = requestSchema.omit({ source: true, staleAfter: true }).extend({
  action: actionSchema,
  content: contentSchema.optional(),
  /** Absent while the request is in the lane in which it began. */
  lane: laneSchema.optional(),
  id: z.string(),
  startedAt: z.number(),
  redrives: z.number(),
  settings: settingOverridesSchema.transform((settings) => resolveSettings(settings)),
});
export type Job = z.output<typeof jobSchema>;

/** Whether the brake judges the job's content. It does not judge what the cohort had already. */
export function isJudged({ content }: Job): boolean {
  return (
    content?.kind === 'export' ||
    content?.kind === 'formula' ||
    (content?.kind === 'list' && !content.isReturning)
  );
}

export function sourceOf({ content }: Job): Source | undefined {
  return content?.kind === 'export' ? content.source : undefined;
}

export function reportedActionOf({
  action,
  content,
  keepContent,
}: Pick<Job, 'content' | 'keepContent'> & { readonly action: Action | ReportedAction }): ReportedAction {
  if (action !== 'reconcile') return action;
  return content ? 'sync' : keepContent ? 'edit' : 'apply';
}

/** An export that several workers read. Its parts are listed in Redis, as they would not fit in a payload. */
const splitSchema = z.object({
  id: z.string(),
  folder: z.string(),
  origin: originSchema,
  written: z.number().optional(),
  bytes: z.number(),
});
export type Split = z.output<typeof splitSchema>;

/** What passes from state to state. It holds only names: the record says whether they still count. */
export const runSchema = z.object({
  next: z.enum([...TASK_NAMES, 'Wait', 'Done']),
  job: jobSchema,
  /** How often Plan has handed out work, which bounds the loop back to it. */
  rounds: z.number(),
  /** How often Plan has sent it to Wait, which the limit on history events bounds. */
  looks: z.number().optional(),
  waitSeconds: z.number().optional(),
  /** For a person who looks at the execution. */
  waitingFor: z.string().optional(),
  split: splitSchema.optional(),
  shares: z.array(z.number()).optional(),
  ingested: z.string().optional(),
  snapshot: z.string().optional(),
  move: z.object({ id: z.string(), partitions: z.array(z.number()) }).optional(),
  earlier: resultSchema.shape.earlier,
  result: resultSchema.optional(),
});
export type Run = z.output<typeof runSchema>;
export type Next = Run['next'];

export const planInputSchema = z.object({
  /** Step Functions' own `$$.Execution`. */
  execution: z.object({
    Id: z.string(),
    Input: z.unknown(),
    StartTime: z.iso.datetime({ offset: true }),
    RedriveCount: z.number().default(0),
  }),
  /** The output of the state before. When Plan is the first, it is the execution's input, and ignored. */
  previous: runSchema.optional().catch(undefined),
  /** The deployment's cohorts, written into its definition. Only the one that is asked for is validated. */
  cohorts: z.array(configuredCohortSchema.pick({ cohort: true }).loose()).optional(),
});
export type PlanInput = z.output<typeof planInputSchema>;

export const partitionTaskSchema = z.object({
  job: jobSchema,
  move: z.string(),
  partition: z.number(),
  /** The invocation ran short of time, and another must continue. */
  more: z.boolean().optional(),
});
export type PartitionTask = z.output<typeof partitionTaskSchema>;

export const shareTaskSchema = z.object({
  job: jobSchema,
  rounds: z.number(),
  split: splitSchema,
  share: z.number(),
});
export type ShareTask = z.output<typeof shareTaskSchema>;
