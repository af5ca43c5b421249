// The config file as a deployment uses it: the one schema, less what AWS cannot do.

import * as z from 'zod';
import { readConfigFile } from '../../../config/file.js';
import { forAws, scheduleSchema } from '../../../config/schedule.js';
import {
  cohortSchema,
  configSchema,
  idSchemeConfigSchema,
  otherSourceSchema,
} from '../../../config/schema.js';
import { toError } from '../../../contract/errors.js';
import { orFormula } from '../../../contract/formula.js';
import { groupTypeSchema } from '../../../contract/names.js';
import { parseInput } from '../../../contract/parse.js';
import { secondsIn } from '../../../contract/spans.js';
import { LONGEST_STALE_SECONDS } from '../../../contract/staleness.js';
import { SHORTEST_STALE_SECONDS } from '../cohorts/cohort.js';
import { deployedSourceSchema } from '../cohorts/source-access.js';

const givenSource = otherSourceSchema.shape.source
  .refine(({ exec }) => exec === undefined, { path: ['exec'], error: 'cannot run on AWS', abort: true })
  .transform((given): unknown => given);

function onAws(text: string, context: z.RefinementCtx): string {
  try {
    return forAws(text);
  } catch (error) {
    context.addIssue({ code: 'custom', message: toError(error).message, continue: true });
    return text;
  }
}

const staleAfter = cohortSchema.shape.staleAfter.refine(
  (span) => !span || !(secondsIn(span) < SHORTEST_STALE_SECONDS || secondsIn(span) > LONGEST_STALE_SECONDS),
  'must look like "3 hours", from 5 minutes to 7 days',
);

const idScheme = idSchemeConfigSchema.refine(
  ({ hashKey }) => !hashKey || hashKey.startsWith('secretsmanager:'),
  {
    path: ['hashKey'],
    error: 'must be secretsmanager:<name or ARN>',
  },
);

const deployedConfigSchema = configSchema.extend({
  notify: z
    .never(
      'is only for run. A deployment has alarms instead: set alarmEmails, or subscribe your chat to its alarm topic',
    )
    .optional(),
  idSchemes: z.record(groupTypeSchema, idScheme).optional(),
  cohorts: z.array(
    cohortSchema.extend({
      source: givenSource.pipe(orFormula(deployedSourceSchema)),
      staleAfter,
      schedule: scheduleSchema.transform(onAws).optional(),
      verify: cohortSchema.shape.verify
        .unwrap()
        .transform((when, context) => (when === false ? when : onAws(when, context)))
        .optional(),
    }),
  ),
  otherSources: z
    .array(otherSourceSchema.extend({ source: givenSource.pipe(deployedSourceSchema) }))
    .default([]),
});
export type DeployedConfig = z.output<typeof deployedConfigSchema>;
export type SourceConfig = DeployedConfig['otherSources'][number];

/** A mistake in it names its field. */
export function readConfig(path: string): DeployedConfig {
  return parseInput(deployedConfigSchema, readConfigFile(path), path);
}
