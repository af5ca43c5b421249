import { Resource, Stack } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';

/** `grantRead` alone changes only the policy of the secret's key, and so does nothing for an imported key. */
export function grantSecret(secret: ISecret, grantee: IGrantable): Grant {
  const key = secret.encryptionKey;
  if (!key) return secret.grantRead(grantee);
  const read = wouldMakeCycle(key, grantee)
    ? Grant.addToPrincipal({
        grantee,
        actions: ['secretsmanager:GetSecretValue'],
        resourceArns: [secret.secretFullArn ?? `${secret.secretArn}-??????`],
      })
    : secret.grantRead(grantee);
  return read.combine(
    Grant.addToPrincipal({
      grantee,
      actions: ['kms:Decrypt'],
      resourceArns: [key.keyArn],
      conditions: { StringLike: { 'kms:ViaService': 'secretsmanager.*' } },
    }),
  );
}

/** A name is safer than a partial ARN, but is looked up only in the function's own account and region. */
export function referenceTo({ secretFullArn, secretArn, secretName, env }: ISecret, taker: Resource): string {
  const isBeside = env.account === taker.env.account && env.region === taker.env.region;
  return `secretsmanager:${secretFullArn ?? (isBeside ? secretName : secretArn)}`;
}

/** A key's policy cannot name a role of a stack that depends on the key. Within one account it need not. */
function wouldMakeCycle(key: IKey, { grantPrincipal: role }: IGrantable): boolean {
  if (!Construct.isConstruct(role) || !Resource.isOwnedResource(role)) return false;
  return Stack.of(role) !== key.stack && Stack.of(role).account === key.stack.account;
}
