// From a config's keys to a keyring, by reading their secrets.

import { CohortSyncError, isError, quoted, toError } from '../contract/errors.js';
import { revealSecret } from '../sources/secrets.js';
import { Keyring, type KeySource, type RevealedKey } from './keyring.js';
import type { NamedKey, Role, UnnamedKeys } from './schema.js';

/** Secrets are read again after so long, as they may have been rotated. */
export const KEYS_KEPT_MS = 300_000;
const SECRET_TIMEOUT_MS = 5000;

interface Revealing {
  readonly keys: RevealedKey[];
  /** One for each key that was left out. It must not keep a change of the others from taking effect. */
  readonly problems: Error[];
}

export function readKeySecret(reference: string): Promise<string> {
  return revealSecret(reference, AbortSignal.timeout(SECRET_TIMEOUT_MS));
}

/** While Secrets Manager is away, a secret keeps the text that it had `before`. */
export async function revealKeys(
  named: readonly NamedKey[],
  before: readonly RevealedKey[] = [],
): Promise<Revealing> {
  const problems: Error[] = [];
  const leaveOut = ({ name }: NamedKey, why: string): [] => {
    problems.push(new CohortSyncError('InvalidRequest', `The key ${quoted(name)} cannot be used. ${why}`));
    return [];
  };
  const reveal = async (key: NamedKey): Promise<RevealedKey[]> => {
    try {
      return [{ ...key, text: await readKeySecret(key.secret) }];
    } catch (error) {
      const known = !isError(error, 'SourceUnreadable') && before.find(({ secret }) => secret === key.secret);
      return known ? [{ ...key, text: known.text }] : leaveOut(key, toError(error).message);
    }
  };
  const revealed = (await Promise.all(named.map(reveal))).flat();
  const keys = revealed.flatMap((key) => {
    const twin = revealed.find((other) => other !== key && other.text === key.text);
    return twin
      ? leaveOut(key, `Its secret is also that of ${quoted(twin.name)}. Give each its own.`)
      : [key];
  });
  return { keys, problems };
}

export interface FollowedKeys {
  readonly unnamed: UnnamedKeys;
  /** The config's keys. Another array means that the config has changed. */
  readonly named: () => readonly NamedKey[] | undefined;
  /** The roles that this process has a use for. It needs no other key's secret. */
  readonly roles: readonly Role[];
  readonly onError: (error: Error) => void;
}

/** For a process that stays up. At its start, a key that cannot be used is a failure. Later it is reported, and left out. */
export async function followKeys({ unnamed, named, roles, onError }: FollowedKeys): Promise<KeySource> {
  let [wanted, readAt] = [named(), performance.now()];
  const ours = (): NamedKey[] => wanted?.filter(({ role }) => roles.includes(role)) ?? [];
  let last = await revealKeys(ours());
  if (last.problems[0]) throw last.problems[0];

  const reread = async (): Promise<Keyring> => {
    last = await revealKeys(ours(), last.keys);
    for (const problem of last.problems) onError(problem);
    return new Keyring(unnamed, last.keys);
  };
  let current = Promise.resolve(new Keyring(unnamed, last.keys));
  return () => {
    if (named() !== wanted) {
      [wanted, readAt] = [named(), performance.now()];
      current = reread();
    } else if (performance.now() - readAt > KEYS_KEPT_MS) {
      readAt = performance.now();
      // No request waits for this. An edit that comes meanwhile is newer, and wins.
      const [aged, fresh] = [current, reread()];
      void fresh.then(() => {
        if (current === aged) current = fresh;
      });
    }
    return current;
  };
}
