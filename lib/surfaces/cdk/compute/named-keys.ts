import { SecretValue, Stack } from 'aws-cdk-lib';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { VARIABLES } from '../../../contract/deployment.js';
import { type NamedKey, namedKeysSchema } from '../../../keyring/schema.js';
import { grantSecret, referenceTo } from '../secrets.js';
import { validate } from '../validate.js';

export interface ApiKeyOptions {
  /** Who holds it. Changes are recorded under this name. */
  readonly name: string;
  /** The secret whose text is the key. */
  readonly secret: ISecret;
  /** `read` looks up and downloads. `push` pushes and starts refreshes. */
  readonly role: 'read' | 'push';
  /**
   * The cohorts that it covers. A `*` stands for any text.
   * @default - all
   */
  readonly cohorts?: readonly string[] | undefined;
  /**
   * Whether its first push may create a cohort.
   * @default true
   */
  readonly create?: boolean | undefined;
}

export function checkKeys(scope: Construct, keys: readonly ApiKeyOptions[]): void {
  const named = keys.map((key) => ({ ...key, secret: 'secretsmanager:any' }));
  validate(scope, namedKeysSchema, named, 'The keys');
}

/**
 * Tells a function of the unnamed keys and the named ones of its role. Their list holds no key itself. It is
 * stored as a secret because a function's environment takes only 4 KB, and its way to Secrets Manager is there.
 */
export function giveKeys(
  taker: LambdaFunction,
  role: ApiKeyOptions['role'],
  {
    secret: unnamed,
    keys = [],
  }: { secret?: ISecret | undefined; keys?: readonly ApiKeyOptions[] | undefined },
): void {
  if (unnamed) grantSecret(unnamed, taker.addEnvironment(VARIABLES.apiSecret, unnamed.secretArn));
  const own = keys.filter((key) => key.role === role);
  if (own.length === 0) return;
  const named = own.map(
    (key): NamedKey => ({ ...key, cohorts: key.cohorts?.slice(), secret: referenceTo(key.secret, taker) }),
  );
  const list = new Secret(taker, 'Keys', {
    description: `cohort-sync: the names and scopes of the ${role} keys`,
    secretStringValue: SecretValue.unsafePlainText(Stack.of(taker).toJsonString(named)),
  });
  taker.addEnvironment(VARIABLES.keyList, list.secretArn);
  for (const secret of [list, ...own.map((key) => key.secret)]) grantSecret(secret, taker);
}
