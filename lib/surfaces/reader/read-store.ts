import { Command as ClientCommand, type Cluster } from 'ioredis';
import * as z from 'zod';
import { ProxyKeys } from '../../amplitude/proxy-keys.js';
import { VARIABLES } from '../../contract/deployment.js';
import {
  type AmplitudeLayout,
  amplitudeLayoutSchema,
  DEFAULT_PREFIX,
  prefixSchema,
} from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import type { RedisClient } from '../../redis/client.js';
import { Keys } from '../../store/keys.js';
import type { ReadStore } from '../../store/store.js';

export interface KeyOptions {
  /**
   * The prefix that the cohorts are synced under. The client's own `keyPrefix` is not added to it.
   * @default 'cs'
   */
  readonly prefix?: string | undefined;
  /**
   * For cohorts that are synced with `--amplitude-project`.
   * @default - the index is under `prefix`
   */
  readonly amplitude?: AmplitudeLayout | undefined;
  /**
   * The key itself, for group types whose ids are hashed.
   * @default - `COHORT_SYNC_HASH_KEY`
   */
  readonly hashKey?: string | undefined;
}

const keyOptionsSchema = z.object({
  prefix: prefixSchema.default(DEFAULT_PREFIX),
  amplitude: amplitudeLayoutSchema.optional(),
  hashKey: z.string().optional(),
});

/** The client's own methods would put its `keyPrefix` before each key, and so find every id in no cohort. */
export function readStoreOn(client: RedisClient, options: KeyOptions): ReadStore {
  const { prefix, amplitude, hashKey } = parseInput(keyOptionsSchema, options, "The reader's configuration");
  const key = (hashKey ?? process.env[VARIABLES.hashKey])?.trim();
  return {
    keys: new Keys(prefix, ProxyKeys.of(amplitude)),
    schemeOptions: key ? () => ({ key: async () => key }) : undefined,
    redis: {
      clustered: 'slots' in client,
      shardOf: (slot) => (client as Cluster).slots[slot]?.[0],
      call: async ({ name, args }) => client.sendCommand(new ClientCommand(name, [...args]) as never),
    },
  };
}
