// What the commands of consumer groups share.
import { once, setMaxListeners } from 'node:events';
import { type Command, Option, type OptionValues } from 'commander';
import type { z } from 'zod';
import type { ConsumerLog, ConsumerOptions } from '../../consumers/context.js';
import type { ConsumerCounts } from '../../consumers/reporter.js';
import {
  CONSUMER_SETTING_NAMES,
  CONSUMER_SETTINGS,
  resolveConsumerSettings,
} from '../../consumers/settings.js';
import { DEFAULT_STREAM_LENGTH } from '../../consumers/stream/writer.js';
import { channelSchema, groupSchema } from '../../contract/channels.js';
import { quoted } from '../../contract/errors.js';
import { parseInput } from '../../contract/parse.js';
import { count, flagOf, variableOf } from '../../contract/settings.js';
import { withClient } from '../../redis/client.js';
import { interruptibly } from './interrupt.js';
import { checked } from './options.js';
import type { Session } from './session.js';

interface Runnable {
  readonly id: string;
  start(): Promise<void>;
  stop(): Promise<void>;
}

export const channelName: (text: string) => string = checked(channelSchema, 'The channel');

export function groupOption(summary: string): Option {
  return new Option('--group <name>', summary).argParser(checked(groupSchema, '--group'));
}

export function numberOption(flags: string, summary: string, schema: z.ZodNumber): Option {
  const option = new Option(flags, summary);
  return option.argParser((text) =>
    parseInput(schema, text.trim() === '' ? Number.NaN : Number(text), option.long!),
  );
}

export function maxLengthOption(): Option {
  const summary = `entries that the stream keeps (default: ${DEFAULT_STREAM_LENGTH})`;
  return numberOption('--max-length <count>', summary, count(1, 1_000_000_000));
}

/** `--lease` is an option of every command already. */
export function addConsumerSettings(command: Command): Command {
  for (const name of CONSUMER_SETTING_NAMES.filter((setting) => setting !== 'lease')) {
    const { unit, summary, fallback, schema } = CONSUMER_SETTINGS[name];
    const option = numberOption(`${flagOf(name)} <${unit}>`, `${summary} (default: ${fallback})`, schema);
    command.addOption(option.env(variableOf(name)));
  }
  return command.addHelpText(
    'after',
    `\nThe lease on a message lasts ${CONSUMER_SETTINGS.lease.fallback} seconds unless --lease is given, which sets every lease.`,
  );
}

/** Runs a consumer until it is interrupted, which is its ordinary end. `drained` is aborted `drain` seconds later. */
export async function runConsumer(
  session: Session,
  channel: string,
  create: (options: Omit<ConsumerOptions, 'handler'>, drained: AbortSignal) => Runnable,
): Promise<void> {
  const options: OptionValues = session.options;
  const settings = Object.fromEntries(CONSUMER_SETTING_NAMES.map((name) => [name, options[name]]));
  const { drain } = resolveConsumerSettings(settings);
  const { endpoint, prefix } = session.location;
  const group = String(options.group);

  await withClient(endpoint, (redis) =>
    interruptibly(async (signal) => {
      const drained = new AbortController();
      // Every running handler may listen.
      setMaxListeners(0, drained.signal);
      const consumer = create(
        { redis, prefix, channel, group, settings, log: logOf(session) },
        drained.signal,
      );
      await consumer.start();
      session.note(`Consumer ${consumer.id} has joined group ${quoted(group)} on ${quoted(channel)}.`);
      if (!signal.aborted) await once(signal, 'abort');
      const timer = setTimeout(() => drained.abort(), drain * 1000);
      await consumer.stop().finally(() => clearTimeout(timer));
    }),
  );
}

/** Reports of periods in which nothing happened are for `--verbose`. */
export function logOf(session: Session): ConsumerLog {
  const write =
    (level: keyof ConsumerLog): ConsumerLog['info'] =>
    (message, fields) => {
      const counts = fields?.counts as ConsumerCounts | undefined;
      if (session.options.verbose)
        session.note(JSON.stringify({ time: new Date(), level, message, ...fields }));
      else if (level === 'warn') session.warn(message);
      else if (!counts || Object.values(counts).some(Boolean)) session.note(message);
    };
  return { info: write('info'), warn: write('warn') };
}
