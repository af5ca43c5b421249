import { Command } from 'commander';
import { Listener } from '../../../consumers/listener.js';
import { LISTENER_GROUP, type Refresher, requestChannel } from '../../../contract/channels.js';
import { CohortSyncError, isError, quoted } from '../../../contract/errors.js';
import { addConsumerSettings, channelName, groupOption, runConsumer } from '../consuming.js';
import { warningsOf } from '../describe-notes.js';
import { cohortId } from '../options.js';
import { Session } from '../session.js';

interface ListenOptions {
  readonly cohort?: string[];
  readonly channel?: string;
}

export function listenCommand(): Command {
  const command = new Command('listen')
    .description('refresh a configured cohort when a message asks for it')
    .option('--cohort <id...>', 'with --stack: the cohorts that a message may name, instead of the file')
    .option('--channel <name>', 'the channel of the requests (default: <prefix>:requests)', channelName)
    .addOption(groupOption('the group of the listeners').default(LISTENER_GROUP));

  return addConsumerSettings(command).action(async ({ cohort, channel }: ListenOptions) => {
    const session = await Session.open(command, { needsBoth: true, isLenient: true });
    const { stack } = session.options;
    if (!session.options.redis) {
      throw new CohortSyncError(
        'InvalidRequest',
        'Say where the channel is with --redis <url>, also with --stack.',
      );
    }
    if (cohort && !stack) {
      throw new CohortSyncError(
        'InvalidRequest',
        '--cohort goes with --stack. Without, sources come from --config.',
      );
    }
    const cohorts = cohort?.map(cohortId) ?? [...session.requireConfig().listed.keys()];
    const { location } = session;
    const refresher = stack ? await onStack(stack) : onThisMachine(session);

    await runConsumer(
      session,
      channel ?? requestChannel(location.prefix),
      (options) => new Listener({ ...options, ...refresher, prefix: location.prefix, cohorts }),
    );
  });
}

async function onStack(stack: string): Promise<Refresher> {
  const [{ findDeployment }, { refresherOf }] = await Promise.all([
    import('../../remote/deployment.js'),
    import('../../remote/refresher.js'),
  ]);
  return refresherOf((await findDeployment(stack)).executions.stateMachineArn);
}

function onThisMachine(session: Session): Refresher {
  const client = session.clientForMany();
  return {
    refresh: async (cohort, _run, signal) => {
      const result = await client.run({ cohort, automatic: true }, { signal });
      for (const warning of warningsOf(result)) session.warn(`${quoted(cohort)}: ${warning}`);
      return result;
    },
    isPassing: (error) => isError(error, 'RedisUnavailable'),
  };
}
