// A *named key* lets its holder in over HTTP. It has a role, and a *scope*: the cohorts that it covers.

import * as z from 'zod';
import { cohortIdSchema } from '../contract/names.js';
import { secretReferenceSchema } from '../contract/source.js';

export const roleSchema = z.enum(['read', 'push', 'view', 'operate']);
export type Role = z.infer<typeof roleSchema>;

export const namedKeySchema = z
  .strictObject({
    name: cohortIdSchema.describe('Who holds it. Changes are recorded under this name.'),
    secret: secretReferenceSchema.describe(
      'Where the key is: env:<variable> or secretsmanager:<name or ARN>.',
    ),
    role: roleSchema.describe(
      'read looks up and downloads, push pushes and refreshes, view opens the console, and operate acts in it.',
    ),
    cohorts: z
      .array(cohortIdSchema)
      .min(1, 'must not be empty: leave it out to cover all cohorts')
      .optional()
      .describe('The cohorts that it covers, by default all. A * stands for any text.'),
    create: z.boolean().optional().describe('Whether its first push may create a cohort, by default true.'),
  })
  .refine(({ role, create }) => role === 'push' || create === undefined, {
    path: ['create'],
    error: 'is only for the role push',
  });
export type NamedKey = z.output<typeof namedKeySchema>;

export const namedKeysSchema = z.array(namedKeySchema).superRefine((keys, context) => {
  for (const [at, { name }] of keys.entries()) {
    if (keys.findIndex((key) => key.name === name) < at)
      context.addIssue({ code: 'custom', path: [at, 'name'], message: 'is configured twice' });
  }
});

/** The keys that have no name and cover all cohorts. They come from variables, or on AWS from the API's secret. */
export const unnamedKeysSchema = z.object({
  apiKey: z.string().optional(),
  secretKey: z.string().optional(),
  /** Comma-separated. */
  deploymentKeys: z.string().optional(),
  /** Comma-separated. */
  pushKeys: z.string().optional(),
  metricsKey: z.string().optional(),
});
export type UnnamedKeys = z.output<typeof unnamedKeysSchema>;
