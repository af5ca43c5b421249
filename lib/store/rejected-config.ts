// A note that a copy of `run` has rejected an edit of its config. It expires, so it lasts only as long as that copy.
import { command } from '../redis/commands.js';
import type { Store } from './store.js';

export async function noteRejectedConfig(
  { redis, keys }: Store,
  note: string,
  keepMs: number,
): Promise<void> {
  await redis.call(command('set', keys.rejectedConfig, note, 'PX', Math.ceil(keepMs)));
}

export async function clearRejectedConfig({ redis, keys }: Store): Promise<void> {
  await redis.call(command('del', keys.rejectedConfig));
}

export async function readRejectedConfig({ redis, keys }: Store): Promise<string | undefined> {
  return ((await redis.call(command('get', keys.rejectedConfig))) as Buffer | null)?.toString();
}
