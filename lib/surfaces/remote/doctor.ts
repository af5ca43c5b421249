import { DescribeStateMachineCommand, SFNClient } from '@aws-sdk/client-sfn';
import type { ConfiguredCohort } from '../../contract/configuration.js';
import { checkEach, type Finding, ok, verdictOf } from '../../contract/doctor.js';
import { quoted } from '../../contract/errors.js';
import { isFormula } from '../../contract/formula.js';
import { CLIENT_CONFIG, explainAwsError } from './aws.js';
import { type Deployment, findDeployment } from './deployment.js';

const failing =
  (check: string) =>
  (error: unknown): Finding[] => [{ check, ...verdictOf(error) }];

/** Has a deployment's own functions try Redis and each configured source. */
export function examineStack(stack: string): Promise<Finding[]> {
  return findDeployment(stack).then(examine).catch(failing('stack'));
}

async function examine({ admin, ingest, executions }: Deployment): Promise<Finding[]> {
  const cohorts = await configuredCohorts(executions.stateMachineArn);
  const ofRedis = await admin.examine({ doctor: 'redis' }).catch(failing('admin function'));
  const ofSources = await checkEach(cohorts, async ({ cohort, source }) =>
    isFormula(source)
      ? []
      : admin
          .examine({ doctor: 'source', cohort, source }, ingest)
          .catch(failing(`source of ${quoted(cohort)}`)),
  );
  return [
    { check: 'stack', ...ok(`It has ${cohorts.length} configured cohort(s).`) },
    ...ofRedis,
    ...ofSources,
  ];
}

/** They are part of Plan's payload, and are kept nowhere else. */
export async function configuredCohorts(stateMachineArn: string): Promise<ConfiguredCohort[]> {
  const { definition } = await new SFNClient(CLIENT_CONFIG)
    .send(new DescribeStateMachineCommand({ stateMachineArn }))
    .catch(explainAwsError('read the state machine', undefined));
  return JSON.parse(definition!).States.Plan.Parameters.cohorts ?? [];
}
