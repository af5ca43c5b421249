import { Command } from 'commander';
import { ConsumerGroup, StreamGroup } from '../../../consumers/groups.js';
import { HandlerGone, type Message, type MessageHandler } from '../../../consumers/message.js';
import { CohortSyncError } from '../../../contract/errors.js';
import { addConsumerSettings, channelName, groupOption, runConsumer } from '../consuming.js';
import { Session } from '../session.js';
import { shellHandler } from '../shell-handler.js';

export function consumeCommand(): Command {
  const command = new Command('consume')
    .description("share a channel's messages with the rest of a group, and print those handled here")
    .argument('<channel>', 'a Pub/Sub channel', channelName)
    .addOption(groupOption('each message goes to one consumer of this group').makeOptionMandatory())
    .option('--exec <command>', 'give each message to a shell command on its standard input')
    .option('--stream', "read the channel's stream, which bridge or publish --stream fills");

  return addConsumerSettings(command).action(
    async (channel: string, { exec, stream }: { exec?: string; stream?: boolean }) => {
      const session = await Session.open(command);
      // An unset shell variable would otherwise mark every message done.
      if (exec?.trim() === '') throw new CohortSyncError('InvalidRequest', '--exec is empty.');
      const Group = stream ? StreamGroup : ConsumerGroup;
      const handlerOf = (drained: AbortSignal): MessageHandler =>
        exec === undefined
          ? printer(session.options.json ? asJson : asLine)
          : shellHandler(exec, drained, (line) => session.warn(line));
      return runConsumer(
        session,
        channel,
        (options, drained) => new Group({ ...options, handler: handlerOf(drained) }),
      );
    },
  );
}

function asJson({ id, text }: Message): string {
  return `${JSON.stringify({ id, message: text })}\n`;
}

/** JSON has line breaks only between its tokens, where a space means the same. */
function asLine({ bytes }: Message): Buffer {
  return Buffer.from(
    `${bytes
      .toString('latin1')
      .replace(/[\r\n]+$/, '')
      .replace(/[\r\n]/g, ' ')}\n`,
    'latin1',
  );
}

/** A message counts as handled only once it has left this process. */
function printer(format: (message: Message) => string | Buffer): MessageHandler {
  return (message) =>
    new Promise<void>((resolve, reject) => {
      process.stdout.write(format(message), (error) =>
        error ? reject(new HandlerGone(error.message)) : resolve(),
      );
    });
}
