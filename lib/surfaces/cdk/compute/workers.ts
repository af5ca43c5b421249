import { Duration, Size } from 'aws-cdk-lib';
import { type ISecurityGroup, Peer, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { IFunction, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { ADMIN_TIMEOUT_SECONDS } from '../../../contract/deployment.js';
import type { AmplitudeLayout } from '../../../contract/names.js';
import { environmentOf, type SettingOverrides } from '../../../contract/settings.js';
import type { Network } from '../network.js';
import type { Functions } from './functions.js';
import type { StepFunctions } from './workflow.js';

interface WorkersProps {
  readonly functions: Functions;
  readonly network: Network | undefined;
  readonly settings: SettingOverrides;
  readonly memorySize: number;
  readonly amplitude: AmplitudeLayout | undefined;
}

interface Workers {
  readonly steps: StepFunctions;
  readonly gc: IFunction;
  readonly admin: LambdaFunction;
}

/** The functions that work on cohorts, each with the memory and the network that it needs. */
export function createWorkers(scope: Construct, props: WorkersProps): Workers {
  const { functions, network, settings, memorySize, amplitude } = props;
  const environment = environmentOf(settings);
  // For the proxy, Plan and Promote work on ids too: they build its blob and its members set.
  const light = { environment, memorySize: amplitude ? memorySize : 512 };
  const steps: StepFunctions = {
    Plan: functions.connected('Plan', 'write', light),
    Ingest: functions.connected('Ingest', 'write', {
      memorySize,
      // Parquet that arrives over HTTPS is copied to disk first.
      ephemeralStorageSize: Size.gibibytes(10),
      securityGroups: network && [wayToSources(scope, network)],
    }),
    Snapshot: functions.connected('Snapshot', 'write', { memorySize }),
    Commit: functions.connected('Commit', 'write', { memorySize }),
    Diff: functions.connected('Diff', 'write', { memorySize }),
    Promote: functions.connected('Promote', 'write', { memorySize: light.memorySize }),
  };
  const gc = functions.connected('Gc', 'write', light);
  const timeout = Duration.seconds(ADMIN_TIMEOUT_SECONDS);
  const admin = functions.connected('Admin', 'write', { environment, memorySize, timeout });
  return { steps, gc, admin };
}

/** Only Ingest has it. Where it leads is up to the subnets' routes. */
function wayToSources(scope: Construct, { vpc }: Network): ISecurityGroup {
  const group = new SecurityGroup(scope, 'ToSources', { vpc, allowAllOutbound: false });
  group.addEgressRule(Peer.anyIpv4(), Port.allTcp(), 'Sources, whose URLs may name any port');
  return group;
}
