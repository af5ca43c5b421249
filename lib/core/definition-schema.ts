// A cohort's *definition* is the rules that every request for it follows, whoever starts that request.
// Its group type is part of that, and has a field of its own in the record.

import * as z from 'zod';
import { configuredCohortSchema } from '../contract/configuration.js';
import type { Formula } from '../contract/formula.js';
import { labelsSchema } from '../contract/labels.js';
import type { SettingOverrides } from '../contract/settings.js';
import type { Source } from '../contract/source.js';

/** `define` writes the fields in this order. In another, each sync would seem to change the definition. */
const rulesSchema = z.object({
  settings: z.custom<SettingOverrides>(),
  /** Seconds without a successful sync after which the cohort is stale. False is never. */
  staleAfter: z.union([z.number(), z.literal(false)]).optional(),
  ...labelsSchema.shape,
});
export type Rules = z.infer<typeof rulesSchema>;

const storedSourceSchema = z.object({
  /** For people to read. Of a command it is only the program. */
  name: z.string(),
  /** Absent for a source that only its own process may read, such as a command. */
  readable: z.custom<Source>().optional(),
  idPattern: z.string().optional(),
  formula: z.custom<Formula>().optional(),
});
export type StoredSource = z.infer<typeof storedSourceSchema>;

export const definitionSchema = z.object({
  /** A config lists the cohort. */
  listed: z.boolean().optional(),
  source: storedSourceSchema.optional(),
  /** What that config asks of the ids, for a load that comes before the group type has a scheme. */
  idScheme: configuredCohortSchema.shape.idScheme,
  /** What a config says. It wins over what syncs have been given. */
  configured: rulesSchema,
  remembered: rulesSchema,
  /** When a time for staleness was first set. A cohort that has never been synced is timed from then. */
  staleSince: z.number().optional(),
});
export type Definition = z.infer<typeof definitionSchema>;
