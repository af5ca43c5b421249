import { CfnOutput } from 'aws-cdk-lib';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { OUTPUTS, VARIABLES } from '../../../contract/deployment.js';
import type { Redis } from '../cache/redis.js';

interface DoctorProps {
  readonly redis: Redis;
  readonly admin: LambdaFunction;
  readonly ingest: Pick<LambdaFunction, 'functionName'>;
}

/** `doctor` tries the reader's login from the admin function, and sources from the only one that may read them. */
export function equipDoctor(scope: Construct, { redis, admin, ingest }: DoctorProps): void {
  new CfnOutput(scope, 'Ingest', { value: ingest.functionName, description: OUTPUTS.ingest });
  if (!redis.hasReader) return;
  admin.addEnvironment(VARIABLES.readerLogin, JSON.stringify(redis.environment('read')));
  redis.grantLogin(admin, 'read');
}
