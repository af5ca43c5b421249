// What a process has been told of id schemes, and where it gets their keys.
import { LRUCache } from 'lru-cache';
import { VARIABLES } from '../contract/deployment.js';
import { CohortSyncError, isError, PASSING_ERRORS, toError } from '../contract/errors.js';
import type { ConfiguredSchemes, IdSchemes, SchemeOptions } from '../contract/id-scheme.js';
import { revealSecret } from '../sources/secrets.js';
import type { Environment } from './environment.js';

const KEY_KEPT_MS = 60_000;
const SECRET_TIMEOUT_MS = 20_000;

/** A group type's own options win over the variable. Undefined when neither says anything. */
export function schemesFrom(environment: Environment, byType: IdSchemes = {}): ConfiguredSchemes | undefined {
  const key = environment[VARIABLES.hashKey];
  const ofVariable = key === undefined ? undefined : () => ({ key: async () => requireText(key) });
  const own = new Map(
    Object.entries(byType).map(([type, options]) => [type, overriding(ofVariable, options)]),
  );
  if (own.size === 0) return ofVariable;
  return (type) => (own.get(type) ?? ofVariable)?.(type) ?? { key: async () => undefined };
}

/** What `options` say wins, for every group type. */
export function overriding(
  base: ConfiguredSchemes | undefined,
  { lowercase, hashKey }: SchemeOptions,
): ConfiguredSchemes | undefined {
  if (lowercase === undefined && hashKey === undefined) return base;
  const keys = new LRUCache<string, string>({ max: 1, ttl: KEY_KEPT_MS, fetchMethod: revealKey });
  return (type) => ({
    lowercase: lowercase ?? base?.(type).lowercase,
    hashed: hashKey === undefined ? base?.(type).hashed : hashKey !== false,
    key: async () =>
      hashKey === undefined ? base?.(type).key() : hashKey ? keys.forceFetch(hashKey) : undefined,
  });
}

async function revealKey(reference: string): Promise<string> {
  return revealSecret(reference, AbortSignal.timeout(SECRET_TIMEOUT_MS)).catch((cause: unknown) => {
    if (isError(cause, ...PASSING_ERRORS)) throw cause;
    const message = `The key that ids are hashed with cannot be read. ${toError(cause).message}`;
    throw new CohortSyncError('WrongHashKey', message, { cause });
  });
}

/** A secret that failed to arrive must not pass for a wish to store ids as they come. */
function requireText(key: string): string {
  if (key.trim()) return key;
  throw new CohortSyncError('WrongHashKey', `${VARIABLES.hashKey} is empty. Put the key in it, or unset it.`);
}
