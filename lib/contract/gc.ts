import * as z from 'zod';
import { settingOverridesSchema } from './settings.js';

const reportSchema = z.object({
  /** Reclaimed, or in a dry run reclaimable. Bytes are the server's estimate. */
  keys: z.number(),
  bytes: z.number(),
  /** Cohorts with a move that nobody owns. The caller starts a reconcile for each. */
  restart: z.array(z.string()),
  /** Why some cohorts were left alone. */
  problems: z.array(z.string()),
  /** The largest of the evaluation-proxy's keys among them. */
  proxyKeys: z.array(z.object({ key: z.string(), bytes: z.number() })).optional(),
});
export type GcReport = z.infer<typeof reportSchema>;

/** GC's input and its output. While `more` is true, the output is the next invocation's input. */
export const gcPassSchema = z.object({
  deep: z.boolean().default(false),
  dryRun: z.boolean().default(false),
  /** Leaves the evaluation-proxy's keys alone, as only a person can tell a slow load from a failed one. */
  spareProxy: z.boolean().optional(),
  /** `keepPrevious` given here overrides what each cohort was promoted with. */
  settings: settingOverridesSchema.optional(),
  report: reportSchema.default(() => ({ keys: 0, bytes: 0, restart: [], problems: [] })),
  more: z.boolean().optional(),
  /** The last cohort that was tidied. */
  after: z.string().optional(),
  /** Set once the deep pass has gone on from buckets to the evaluation-proxy's keys. */
  bucketsDone: z.boolean().optional(),
  scan: z.object({ layout: z.string(), primary: z.number(), cursor: z.string() }).optional(),
});
export type GcPass = z.output<typeof gcPassSchema>;
export type GcRequest = Partial<Pick<GcPass, 'deep' | 'dryRun' | 'spareProxy' | 'settings'>>;
