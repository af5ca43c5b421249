// What a process's config file, or a deployment, says about cohorts.

import * as z from 'zod';
import { orFormula } from './formula.js';
import { labelsSchema } from './labels.js';
import { cohortIdSchema, groupTypeSchema } from './names.js';
import type { SettingOverrides } from './settings.js';
import { settingOverridesSchema } from './settings.js';
import { sourceSchema } from './source.js';
import { staleAfterSchema } from './staleness.js';

/** One cohort as a config lists it. */
export const configuredCohortSchema = z.strictObject({
  cohort: cohortIdSchema,
  source: orFormula(sourceSchema),
  ...labelsSchema.shape,
  groupType: groupTypeSchema.optional(),
  staleAfter: staleAfterSchema.optional(),
  settings: settingOverridesSchema.optional(),
  /** What the config asks of the ids of its group type. */
  idScheme: z.object({ lowercase: z.boolean().optional(), hashed: z.boolean().optional() }).optional(),
});
export type ConfiguredCohort = z.infer<typeof configuredCohortSchema>;

/** The config at hand, as far as it concerns one cohort. */
export interface Configuration {
  /** For every cohort. */
  readonly settings: SettingOverrides;
  /** Absent if the config does not list the cohort. */
  readonly listed?: ConfiguredCohort | undefined;
  /** The process is a `run` or a deployment, so its config is the current one and not an old checkout's. */
  readonly isCurrent?: boolean | undefined;
}

/** Undefined when the process has no config. */
export type ConfigurationOf = (cohort?: string) => Configuration | undefined;

export function configurationIn(
  {
    settings = {},
    listed,
  }: { settings?: SettingOverrides | undefined; listed: ReadonlyMap<string, ConfiguredCohort> },
  cohort: string | undefined,
): Configuration {
  return { settings, listed: cohort === undefined ? undefined : listed.get(cohort) };
}
