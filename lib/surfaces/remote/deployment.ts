import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { OUTPUTS } from '../../contract/deployment.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { Admin } from './admin.js';
import { CLIENT_CONFIG, explainAwsError } from './aws.js';
import { Executions } from './executions.js';

const IDENTITY_MS = 3000;

export interface Deployment {
  readonly admin: Admin;
  readonly executions: Executions;
  /** The name of the function that reads sources. */
  readonly ingest: string;
  /** Only the repository's own app has one. */
  readonly smokeSource: string | undefined;
  /** The ARN of whoever is calling, if AWS says. */
  readonly identity: () => Promise<string | undefined>;
}

/** Finds a deployment by its stack's outputs. The signal stops every call to it. */
export async function findDeployment(stack: string, signal?: AbortSignal): Promise<Deployment> {
  const { Stacks } = await new CloudFormationClient(CLIENT_CONFIG)
    .send(new DescribeStacksCommand({ StackName: stack }), { abortSignal: signal })
    .catch(explainAwsError(`read the stack ${quoted(stack)} in this account and region`, signal));
  const outputs = (description: string): string[] =>
    (Stacks?.[0]?.Outputs ?? []).flatMap((output) =>
      output.Description === description ? [output.OutputValue!] : [],
    );

  const [stateMachine, ...others] = outputs(OUTPUTS.stateMachine);
  const [admin] = outputs(OUTPUTS.admin);
  const [ingest] = outputs(OUTPUTS.ingest);
  if (!stateMachine || !admin || !ingest || others.length > 0) {
    const problem =
      others.length > 0
        ? 'has more than one CohortSync. Give each a stack of its own.'
        : 'has no CohortSync of this release. Check the name, and that it has finished deploying.';
    throw new CohortSyncError('InvalidRequest', `The stack ${quoted(stack)} ${problem}`);
  }
  return {
    admin: new Admin(admin, signal),
    executions: new Executions(stateMachine, signal),
    ingest,
    smokeSource: outputs(OUTPUTS.smokeSource)[0],
    identity: readIdentity,
  };
}

/** The call needs no permission. A change does not wait long for it, as it only names the author. */
async function readIdentity(): Promise<string | undefined> {
  const caller = await new STSClient(CLIENT_CONFIG)
    .send(new GetCallerIdentityCommand(), { abortSignal: AbortSignal.timeout(IDENTITY_MS) })
    .catch(() => undefined);
  return caller?.Arn;
}
