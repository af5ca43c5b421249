import * as z from 'zod';
import { parseInput } from '../contract/parse.js';
import { between, count, type SettingDefinition } from '../contract/settings.js';

/** Tuning of a consumer. Each setting is also an option of the command and an environment variable. */
export interface ConsumerSettings {
  /** Seconds between heartbeats. @default 2 */
  readonly heartbeat: number;
  /** Missed heartbeats after which a consumer is dropped. @default 3 */
  readonly missedHeartbeats: number;
  /** Portions that the messages are divided into, by a hash of their ids. @default 256 */
  readonly slots: number;
  /** Consumers that each portion has. The first to take the lease handles a message. @default 1 */
  readonly replicas: number;
  /** Seconds that the lease on an id lasts. It is renewed while the handler runs. @default 10 */
  readonly lease: number;
  /** Seconds for which a repeat of a handled id is dropped. @default 120 */
  readonly dedupe: number;
  /** Messages that one consumer handles at once. @default 16 */
  readonly handlers: number;
  /** The most ids that are leased or marked at once. @default 1000 */
  readonly batchSize: number;
  /** Seconds that a message waits for others to be leased with. @default 0.01 */
  readonly batchDelay: number;
  /** Seconds within which a handled message is marked done. @default 0.1 */
  readonly markDelay: number;
  /** Messages that a consumer keeps: its own backlog, and copies of the others'. @default 300000 */
  readonly bufferSize: number;
  /** The most that those messages may add up to. @default 512 */
  readonly bufferMegabytes: number;
  /** Further tries after a handler has failed. @default 3 */
  readonly retries: number;
  /** Seconds before the first retry. It doubles each time, up to a minute. @default 0.2 */
  readonly retryDelay: number;
  /** Dead letters that the group keeps. @default 1000 */
  readonly deadLetters: number;
  /** Seconds between reports of the counts. @default 3 */
  readonly reportEvery: number;
  /** Seconds for which a consumer that is stopping goes on with its backlog. @default 5 */
  readonly drain: number;
}

export type ConsumerSettingName = keyof ConsumerSettings;
export type ConsumerSettingOverrides = { readonly [Name in ConsumerSettingName]?: number | undefined };

interface Definition extends SettingDefinition {
  readonly fallback: number;
}

function seconds(fallback: number, min: number, max: number, summary: string): Definition {
  return { fallback, schema: between(min, max), unit: 'seconds', summary };
}

function whole(fallback: number, min: number, max: number, summary: string): Definition {
  return { fallback, schema: count(min, max), unit: 'count', summary };
}

export const CONSUMER_SETTINGS: Readonly<Record<ConsumerSettingName, Definition>> = {
  heartbeat: seconds(2, 0.05, 600, 'time between heartbeats'),
  missedHeartbeats: whole(3, 2, 100, 'missed heartbeats after which a consumer is dropped'),
  slots: whole(256, 1, 16_384, 'portions that the messages are divided into'),
  replicas: whole(1, 1, 100, 'consumers that each portion has'),
  lease: seconds(10, 0.1, 3600, 'length of the lease on an id'),
  dedupe: seconds(120, 1, 604_800, 'how long a repeat of a handled id is dropped'),
  handlers: whole(16, 1, 10_000, 'messages that one consumer handles at once'),
  // Lua passes at most 8,000 arguments to a command.
  batchSize: whole(1000, 1, 3000, 'most ids that are leased or marked at once'),
  batchDelay: seconds(0.01, 0, 10, 'how long a message waits for others to be leased with'),
  markDelay: seconds(0.1, 0, 10, 'time within which a handled message is marked done'),
  bufferSize: whole(300_000, 1, 10_000_000, 'messages that a consumer keeps'),
  bufferMegabytes: whole(512, 1, 65_536, 'most that the kept messages may add up to'),
  retries: whole(3, 0, 1000, 'further tries after a handler has failed'),
  retryDelay: seconds(0.2, 0, 60, 'wait before the first retry, doubled each time'),
  deadLetters: whole(1000, 1, 100_000, 'dead letters that the group keeps'),
  reportEvery: seconds(3, 0.05, 3600, 'time between reports of the counts'),
  drain: seconds(5, 0, 3600, 'how long a consumer that is stopping goes on with its backlog'),
};

export const CONSUMER_SETTING_NAMES = Object.keys(CONSUMER_SETTINGS) as readonly ConsumerSettingName[];

const settingsSchema = z
  .strictObject(
    Object.fromEntries(
      Object.entries(CONSUMER_SETTINGS).map(([name, { schema, fallback }]) => [
        name,
        schema.default(fallback),
      ]),
    ),
  )
  .transform((settings) => settings as unknown as ConsumerSettings)
  // Otherwise a mark could be gone by the time that another consumer takes the portion and looks for it.
  .refine(({ dedupe, heartbeat, missedHeartbeats }) => dedupe >= 3 * heartbeat * missedHeartbeats, {
    path: ['dedupe'],
    error: 'must be at least three times as long as the missed heartbeats take',
  });

export function resolveConsumerSettings(overrides: ConsumerSettingOverrides = {}): ConsumerSettings {
  return parseInput(settingsSchema, overrides, 'A setting of the consumer');
}

/** How long a silent consumer stays listed. */
export function timeoutMs({ heartbeat, missedHeartbeats }: ConsumerSettings): number {
  return Math.ceil(heartbeat * missedHeartbeats * 1000);
}
