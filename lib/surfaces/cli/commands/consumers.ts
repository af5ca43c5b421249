import { Command } from 'commander';
import { type ConsumerStatus, listConsumers } from '../../../consumers/roster.js';
import { quoted } from '../../../contract/errors.js';
import { formatCount } from '../../../contract/figures.js';
import { withClient } from '../../../redis/client.js';
import { groupOption } from '../consuming.js';
import { Session } from '../session.js';

export function consumersCommand(): Command {
  return new Command('consumers')
    .description('show the live consumers, their shares and their rates')
    .addOption(groupOption('only this group'))
    .action(async ({ group }: { group?: string }, command: Command) => {
      const session = await Session.open(command);
      const { endpoint, prefix } = session.location;
      const consumers = await withClient(endpoint, (redis) => listConsumers(redis, prefix, group));
      session.print(
        consumers,
        consumers.length > 0 ? consumers.map(describeConsumer) : ['No live consumers.'],
      );
    });
}

function describeConsumer({
  group,
  channel,
  id,
  slots,
  rate,
  processed,
  failed,
  backlog,
}: ConsumerStatus): string {
  return (
    `${quoted(group)} on ${quoted(channel)}: ${id}, ${slots ? `${slots.length} slots` : 'stream'}, ` +
    `${rate.toLocaleString('en-US')}/s, ${formatCount(processed)} processed, ${formatCount(failed)} failed, ` +
    `${formatCount(backlog)} waiting`
  );
}
