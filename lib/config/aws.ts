// The fields of the config that only a deployment acts on. The constructs check their props with some of them.
import * as z from 'zod';

function like(pattern: RegExp, example: string): z.ZodString {
  return z.string().regex(pattern, `must look like ${example}`);
}

const secretArn = like(/^arn:[\w-]+:secretsmanager:[\w-]+:\d{12}:secret:.+-\w{6}$/, "a secret's full ARN");
const keyArn = like(/^arn:[\w-]+:kms:[\w-]+:\d{12}:key\/[\w-]+$/, "a KMS key's ARN");
const securityGroup = like(/^sg-[\da-f]+$/, 'sg-0123abcd');

/** No message repeats the URL, which may hold a password. */
export const redisUrlSchema: z.ZodString = z
  .string()
  .refine((url) => !/^[^@]*\/\/[^@]*:.*@/.test(url), {
    error: 'must not hold a password: name a secret instead',
    abort: true,
  })
  .refine(
    (url) => /^rediss?:\/\/([^\s@/]+@)?([\w.-]+|\[[\da-f:]+])(:\d+)?(\/\d*)?$/i.test(url),
    'must look like rediss://[user@]host[:port]',
  );

export const triggerObjectSchema: z.ZodString = like(
  /^s3:\/\/[\w.-]+\/(?!.*\*\*).+$/,
  's3://bucket/key, with no two * in a row',
);

/** A wildcard would widen the access that the functions are given. */
export const s3VaultSchema: z.ZodString = like(/^s3:\/\/[\w.-]+(\/[^*?$]*)?$/, 's3://bucket/prefix');

export const cacheOptionsSchema = z.strictObject({
  nodeType: like(/^cache\.\w+\.\w+$/, 'cache.r7g.large').optional(),
  shards: z.int().min(1).max(90).optional(),
  replicas: z.int().min(1).max(5).optional(),
  engineVersion: like(/^\d+\.\d+$/, '8.2').optional(),
  removalPolicy: z.enum(['snapshot', 'retain', 'destroy']).optional(),
  backupDays: z.int().min(0).max(35).optional(),
  restoreFrom: z.string().min(1).optional(),
  slowLog: z.boolean().optional(),
  durability: z.enum(['sync', 'async']).optional(),
});

export const encryptionKeysSchema = z
  .array(keyArn)
  .optional()
  .describe("AWS only. The KMS keys of the source's bucket or secret.");

export const AWS_COHORT_FIELDS = {
  marker: triggerObjectSchema
    .optional()
    .describe('AWS only. Refreshes the cohort when this S3 object arrives.'),
  encryptionKeys: encryptionKeysSchema,
};

export const AWS_FIELDS = {
  stack: like(/^[A-Za-z][A-Za-z\d-]{0,127}$/, 'CohortSync')
    .optional()
    .describe("AWS only. The stack's name, by default CohortSync."),
  alarmEmails: z.array(z.email()).optional().describe('AWS only. Who is told of alarms.'),
  cache: cacheOptionsSchema
    .extend({ encryptionKey: keyArn.optional() })
    .optional()
    .describe('AWS only. The ElastiCache cluster that the stack creates.'),
  zones: z
    .literal([2, 3])
    .optional()
    .describe('AWS only. The availability zones of the VPC that the stack creates.'),
  tags: z
    .record(z.string().min(1).max(128), z.string().max(256))
    .optional()
    .describe("AWS only. Tags for the stack's resources."),
  redis: z
    .strictObject({
      url: redisUrlSchema,
      secret: secretArn.optional(),
      readerSecret: secretArn.optional(),
      encryptionKey: keyArn.optional(),
      iamCache: z.string().min(1).optional(),
      iamReader: z.string().min(1).optional(),
      durable: z.boolean().optional(),
      securityGroup: securityGroup.optional(),
    })
    .optional()
    .describe('AWS only. A server of your own, instead of a cache. Elsewhere, pass --redis.'),
  vpc: z
    .strictObject({
      id: like(/^vpc-[\da-f]+$/, 'vpc-0123abcd'),
      subnets: z.array(like(/^subnet-[\da-f]+$/, 'subnet-0123abcd')).min(1),
    })
    .optional()
    .describe('AWS only. A VPC of your own.'),
  api: z
    .strictObject({
      secret: secretArn.optional(),
      encryptionKey: keyArn.optional(),
      pushes: z.boolean().optional(),
    })
    .optional()
    .describe('AWS only. Serves the HTTP routes. Elsewhere, pass --port.'),
  otherVaults: z.array(s3VaultSchema).optional().describe('AWS only. The vaults that restore may read.'),
  internetAccess: z.boolean().optional().describe('AWS only. Whether the VPC has a way to the internet.'),
  readers: z
    .array(
      z.strictObject({
        role: like(/^arn:[\w-]+:iam::\d{12}:role\/.+$/, "a role's ARN"),
        ruleNumber: z.int().min(0).optional(),
        access: z.enum(['read', 'readWithPassword', 'consume']).default('read'),
        securityGroup,
      }),
    )
    .optional()
    .describe('AWS only. The applications that may reach Redis.'),
};
