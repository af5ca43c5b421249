// Compare-and-swap on the fields of a hash.

import type { Argument, Command } from '../redis/commands.js';
import { scripts } from './scripts.js';
import type { Store } from './store.js';

/** Undefined stands for a field that is absent. */
type Fields = Readonly<Record<string, Argument | undefined>>;

export interface Swap {
  readonly expected: Fields;
  readonly changed: Fields;
  /** Infinity is for good, and 0 removes the hash. Absent, its expiry stays as it is. */
  readonly keepMs?: number | undefined;
}

export function swapCommand(key: string, { expected, changed, keepMs }: Swap): Command {
  const compared = Object.entries(expected).flatMap(([name, value]) => [name, value ?? '']);
  const removed = Object.keys(changed).filter((name) => changed[name] === undefined);
  const written = Object.entries(changed).flatMap(([name, value]) =>
    value === undefined ? [] : [name, value],
  );
  const lifetime = keepMs === Number.POSITIVE_INFINITY ? -1 : (keepMs ?? '');
  const counts = [compared.length / 2, removed.length];
  return scripts.command('swap-fields', key, lifetime, ...counts, ...compared, ...removed, ...written);
}

export function isSwapped(reply: unknown): boolean {
  return reply === 1;
}

/** Says whether the hash was as expected. If so, the change is on the replicas. */
export function swapFields({ redis }: Store, key: string, swap: Swap): Promise<boolean> {
  return redis.callReplicated(swapCommand(key, swap), isSwapped);
}
