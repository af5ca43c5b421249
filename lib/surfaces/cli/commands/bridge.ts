import { Command } from 'commander';
import { Bridge } from '../../../consumers/bridge.js';
import { addConsumerSettings, channelName, groupOption, maxLengthOption, runConsumer } from '../consuming.js';
import { Session } from '../session.js';

export function bridgeCommand(): Command {
  const command = new Command('bridge')
    .description("copy a channel's messages into its stream; run several, and they share the work")
    .argument('<channel>', 'a Pub/Sub channel', channelName)
    .addOption(groupOption('the group of the bridges').default('bridge'))
    .addOption(maxLengthOption());

  return addConsumerSettings(command).action(async (channel: string, { maxLength }: { maxLength?: number }) =>
    runConsumer(await Session.open(command), channel, (options) => new Bridge({ ...options, maxLength })),
  );
}
