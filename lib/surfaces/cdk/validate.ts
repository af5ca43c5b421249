import { Token, Tokenization } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { z } from 'zod';
import { CohortSyncError } from '../../contract/errors.js';
import { parseInput } from '../../contract/parse.js';

/** Fails the synth unless props are valid. Text that only CloudFormation will know passes as a plain word, and a construct as `{}`. */
export function validate(scope: Construct, schema: z.ZodType, props: unknown, subject = 'A prop'): void {
  const plain = (_key: string, value: unknown): unknown =>
    typeof value === 'string' ? withoutTokens(value) : Construct.isConstruct(value) ? {} : value;
  const known = JSON.parse(JSON.stringify(props, plain));
  parseInput(schema, known, `${subject} of ${scope.node.path}`);
}

export function refuse(scope: Construct, field: string, problem: string): never {
  throw new CohortSyncError('InvalidRequest', `${scope.node.path}: ${field} ${problem}`);
}

export function withoutTokens(text: string, standIn = 'token'): string {
  if (!Token.isUnresolved(text)) return text;
  return Tokenization.reverseString(text)
    .mapTokens({ mapToken: () => standIn })
    .join({ join: (left, right) => `${left}${right}` });
}
