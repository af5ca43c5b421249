// A key is given once, for a session. The browser keeps only the session.

import { randomBytes } from 'node:crypto';
import { HTTPException } from 'hono/http-exception';
import { LRUCache } from 'lru-cache';
import type { KeySource } from '../../keyring/keyring.js';
import { type KeyHolder, KeyRefused } from '../../keyring/scope.js';

const SESSION_MS = 12 * 3_600_000;
const MAX_FAILURES = 10;
const LOCK_MS = 60_000;

export function newToken(): string {
  return randomBytes(24).toString('base64url');
}

export class Logins {
  readonly #keys: KeySource;
  /** Each holds its key, which is checked again at every call. So a session ends when its key is taken away. */
  readonly #sessions = new LRUCache<string, string>({ max: 10_000, ttl: SESSION_MS });
  /** By the address that they came from. */
  readonly #failures = new LRUCache<string, number>({ max: 10_000, ttl: LOCK_MS });

  constructor(keys: KeySource) {
    this.#keys = keys;
  }

  /** Gives the session. */
  async logIn(key: string, address: string): Promise<string> {
    const [keyring, authorization] = [await this.#keys(), `Bearer ${key}`];
    const failures = this.#failures.get(address) ?? 0;
    if (failures >= MAX_FAILURES)
      throw new HTTPException(429, { message: 'There were too many wrong keys. Try again in a minute.' });
    try {
      keyring.admit(authorization, 'view');
    } catch (error) {
      this.#failures.set(address, failures + 1);
      throw error;
    }
    const session = newToken();
    this.#sessions.set(`Bearer ${session}`, authorization);
    return session;
  }

  logOut(authorization = ''): void {
    this.#sessions.delete(authorization);
  }

  /** Takes the Authorization header of a call. */
  async admit(authorization: string | undefined, use: 'view' | 'operate'): Promise<KeyHolder> {
    const key = this.#sessions.get(authorization ?? '');
    if (!key) throw new KeyRefused(401, 'Log in first.');
    return (await this.#keys()).admit(key, use);
  }
}
