import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { Command } from 'commander';
import { sendAtRate } from '../../../consumers/send-at-rate.js';
import { StreamWriter } from '../../../consumers/stream/writer.js';
import { CohortSyncError, quoted } from '../../../contract/errors.js';
import { formatCount } from '../../../contract/figures.js';
import { between, count } from '../../../contract/settings.js';
import { explained, withClient } from '../../../redis/client.js';
import { channelName, maxLengthOption, numberOption } from '../consuming.js';
import { Session } from '../session.js';

interface PublishOptions {
  readonly count?: number;
  readonly rate: number;
  readonly stream?: boolean;
  readonly maxLength?: number;
}

export function publishCommand(): Command {
  return new Command('publish')
    .description('send messages to a channel: those given, generated ones, or the lines of standard input')
    .argument('<channel>', 'a Pub/Sub channel', channelName)
    .argument('[messages...]', 'sent as they are')
    .addOption(
      numberOption('--count <count>', 'generate this many messages', count(1, Number.MAX_SAFE_INTEGER)),
    )
    .addOption(numberOption('--rate <count>', 'messages a second', between(0.001, 10_000_000)).default(1000))
    .option('--stream', "append to the channel's stream instead")
    .addOption(maxLengthOption())
    .action(async (channel: string, given: string[], options: PublishOptions, command: Command) => {
      const session = await Session.open(command);
      const { endpoint, prefix } = session.location;
      const messages = messagesFrom(given, options.count);
      const startedAt = performance.now();
      let unheard = 0;

      const sent = await withClient(endpoint, (redis) => {
        const writer = new StreamWriter({ redis, prefix, channel, maxLength: options.maxLength });
        return sendAtRate(messages, options.rate, async (message) => {
          if (options.stream) return writer.append(message);
          const receivers = await explained(redis, redis.publish(channel, message));
          // A node of a cluster counts only its own subscribers.
          if (receivers === 0 && !redis.isCluster) unheard++;
        });
      });
      const seconds = Math.round(performance.now() - startedAt) / 1000;
      session.print({ channel, sent, seconds }, [
        `Sent ${formatCount(sent)} to ${quoted(channel)} (${seconds.toFixed(1)} s)`,
      ]);
      if (unheard > 0) session.warn(`${formatCount(unheard)} reached no subscriber.`);
    });
}

function messagesFrom(
  given: readonly string[],
  toGenerate: number | undefined,
): Iterable<string> | AsyncIterable<string> {
  if (given.length > 0 && toGenerate !== undefined) {
    throw new CohortSyncError('InvalidRequest', 'Give messages or --count, not both.');
  }
  if (given.length > 0) return given;
  if (toGenerate !== undefined) return generated(toGenerate);
  if (!process.stdin.isTTY) return inputLines();
  throw new CohortSyncError(
    'InvalidRequest',
    'Give messages, pipe them in one a line, or generate some with --count.',
  );
}

function* generated(total: number): Iterable<string> {
  for (let number = 1; number <= total; number++) yield JSON.stringify({ message_id: randomUUID(), number });
}

async function* inputLines(): AsyncIterable<string> {
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Number.POSITIVE_INFINITY })) {
    if (line.trim() !== '') yield line.replace(/^\uFEFF/, '');
  }
}
