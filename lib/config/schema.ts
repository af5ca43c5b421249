// The config file, for a deployment and for this machine alike. Each of the two also refuses what it cannot do.

import * as z from 'zod';
import { describeCycle, FORMULA_FIELDS, formulaSchema, inputsOf, isFormula } from '../contract/formula.js';
import { schemeOptionsSchema } from '../contract/id-scheme.js';
import { labelsSchema } from '../contract/labels.js';
import { amplitudeLayoutSchema, cohortIdSchema, groupTypeSchema, prefixSchema } from '../contract/names.js';
import { settingOverridesSchema } from '../contract/settings.js';
import { secretReferenceSchema, sourceSchema } from '../contract/source.js';
import { staleAfterSchema } from '../contract/staleness.js';
import { vaultOptionSchema } from '../contract/vault.js';
import { namedKeysSchema } from '../keyring/schema.js';
import { webhookOptionsSchema } from '../pushes/schema.js';
import { AWS_COHORT_FIELDS, AWS_FIELDS, encryptionKeysSchema } from './aws.js';
import { scheduleSchema } from './schedule.js';

const sourceObjectSchema = sourceSchema
  .extend({
    location: sourceSchema.shape.location
      .refine((location) => location !== '-', 'cannot be standard input')
      .optional()
      .describe('A path, relative to this file, or an s3://, https:// or amplitude:// URL.'),
    exec: z
      .string()
      .regex(/\S/, 'is empty')
      .optional()
      .describe("Not on AWS. A shell command that prints the members. It runs in this file's folder."),
    ...FORMULA_FIELDS,
  })
  .superRefine((source, context) => {
    const { location, exec } = source;
    if (isFormula(source)) {
      for (const { path, message } of formulaSchema.safeParse(source).error?.issues ?? [])
        if (path.length === 0) context.addIssue({ code: 'custom', message });
    } else if ((location === undefined) === (exec === undefined))
      context.addIssue({
        code: 'custom',
        message: 'must have either a location or an exec, or be a formula',
      });
  });
/** Not a union, whose error would not name the field that is wrong. */
const configuredSourceSchema = z.preprocess(
  (source) => (typeof source === 'string' ? { location: source } : source),
  sourceObjectSchema,
);

export const cohortSchema = z.strictObject({
  id: cohortIdSchema.describe('The name that applications see.'),
  source: configuredSourceSchema,
  ...labelsSchema.shape,
  groupType: groupTypeSchema.optional().describe('What the ids identify, by default User.'),
  schedule: scheduleSchema
    .optional()
    .describe('When to refresh, in UTC: rate(1 hour), cron(15 * * * ? *) or 15 * * * *.'),
  staleAfter: staleAfterSchema
    .optional()
    .describe('How long without a successful refresh is too long, such as "3 hours". False is never.'),
  verify: z
    .union([z.literal(false), scheduleSchema], 'must be false or a schedule')
    .optional()
    .describe('When to compare the index with the live version. The default is weekly, and false is never.'),
  settings: settingOverridesSchema.optional().describe('Tuning for this cohort.'),
  ...AWS_COHORT_FIELDS,
});
export type CohortConfig = z.output<typeof cohortSchema>;

export const otherSourceSchema = z.strictObject({
  source: configuredSourceSchema,
  encryptionKeys: encryptionKeysSchema,
});

export const idSchemeConfigSchema = z.strictObject({
  lowercase: schemeOptionsSchema.shape.lowercase.describe('Trims and lowercases ids.'),
  hashKey: schemeOptionsSchema.shape.hashKey.describe(
    'Hashes ids with this key: env:<variable> or secretsmanager:<name or ARN>. False is not to.',
  ),
  encryptionKey: z
    .string()
    .startsWith('arn:')
    .optional()
    .describe("AWS only. The ARN of the secret's customer managed key."),
});

export const configSchema = z.strictObject({
  $schema: z.string().optional().describe('Where an editor finds this schema.'),
  prefix: prefixSchema.optional().describe('The start of every key, by default cs.'),
  vault: vaultOptionSchema
    .optional()
    .describe(
      'A folder, relative to this file, or an s3:// URL that holds what Redis must not lose. False says that Redis is trusted.',
    ),
  amplitude: amplitudeLayoutSchema.optional().describe("Uses the index of Amplitude's evaluation-proxy."),
  idSchemes: z
    .record(groupTypeSchema, idSchemeConfigSchema)
    .optional()
    .describe('How the ids of each group type are stored, by its name.'),
  listener: z
    .boolean()
    .optional()
    .describe('Whether a message can ask for a refresh. The default is true for run, and false on AWS.'),
  settings: settingOverridesSchema.optional().describe('Tuning for every cohort.'),
  webhooks: webhookOptionsSchema.optional().describe("How to read Amplitude's and Mixpanel's pushes."),
  notify: secretReferenceSchema
    .optional()
    .describe(
      'Not on AWS. Names the URL that is told of held, failed and stale cohorts: env:<variable> or secretsmanager:<name or ARN>.',
    ),
  keys: namedKeysSchema.optional().describe('Who may call the HTTP routes and use the console.'),
  cohorts: z.array(cohortSchema).superRefine((cohorts, context) => {
    const seen = new Set<string>();
    const inputs = new Map(cohorts.map(({ id, source }) => [id, inputsOf(source)]));
    for (const [at, { id }] of cohorts.entries()) {
      if (seen.has(id))
        context.addIssue({ code: 'custom', path: [at, 'id'], message: 'is configured twice' });
      seen.add(id);
      const cycle = describeCycle(id, (of) => inputs.get(of) ?? []);
      if (cycle) context.addIssue({ code: 'custom', path: [at, 'source'], message: cycle });
    }
  }),
  ...AWS_FIELDS,
  otherSources: z
    .array(otherSourceSchema)
    .optional()
    .describe('AWS only. Further sources that a sync by hand may read.'),
});
export type Config = z.output<typeof configSchema>;

/** The names of the fields that it sets and only a deployment acts on, each once. */
export function awsOnlyFieldsOf(config: Config): string[] {
  const setIn = (object: object, names: string[]): string[] => names.filter((name) => name in object);
  const ofCohorts = config.cohorts.flatMap((cohort) => setIn(cohort, Object.keys(AWS_COHORT_FIELDS)));
  const ofSchemes = Object.values(config.idSchemes ?? {}).flatMap((scheme) =>
    setIn(scheme, ['encryptionKey']),
  );
  return [
    ...setIn(config, [...Object.keys(AWS_FIELDS), 'otherSources']),
    ...new Set([...ofCohorts, ...ofSchemes]),
  ];
}

/** For editors. It cannot express every check, so a file that passes it may still be refused. */
export function configJsonSchema(): object {
  const schema = z.toJSONSchema(configSchema, {
    target: 'draft-7',
    io: 'input',
    override: ({ jsonSchema }) => {
      // Editors read patterns without the Unicode flag, and would then refuse most names.
      if (jsonSchema.pattern?.includes('\\p{')) delete jsonSchema.pattern;
      jsonSchema.allOf &&= jsonSchema.allOf.filter(({ pattern }) => !pattern?.includes('\\p{'));
      // A source may be just its location.
      if (jsonSchema.properties?.exec) Object.assign(jsonSchema, { type: ['string', 'object'] });
    },
  });
  return { title: "cohort-sync's config", ...schema };
}
