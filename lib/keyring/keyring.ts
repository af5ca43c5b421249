// Who may call which route. A route that no key is for lets nobody in.

import { createHash, timingSafeEqual } from 'node:crypto';
import { quoted } from '../contract/errors.js';
import { variableOf } from '../contract/settings.js';
import { type NamedKey, type Role, type UnnamedKeys, unnamedKeysSchema } from './schema.js';
import { type KeyHolder, KeyRefused } from './scope.js';

/** What a route asks of a key. */
export type Use = 'look-up' | 'download' | 'push' | 'view' | 'operate' | 'metrics';

const USES: Readonly<Record<Role, readonly Use[]>> = {
  read: ['look-up', 'download'],
  push: ['push'],
  view: ['view'],
  operate: ['view', 'operate'],
};

/** Where an Authorization header has a key. Basic has a `pair`, whose second half is its `password`. */
type Form = 'bearer' | 'api-key' | 'password' | 'pair';
/** Amplitude's SDKs and Mixpanel cannot send Bearer. */
const NAMED_FORMS: readonly Form[] = ['bearer', 'api-key', 'password'];

/** A named key, with the text that its secret holds. */
export interface RevealedKey extends NamedKey {
  readonly text: string;
}

/** Gives the keys as they stand now. */
export type KeySource = () => Keyring | Promise<Keyring>;

interface Entry {
  readonly holder: KeyHolder;
  readonly uses: readonly Use[];
  readonly forms: readonly Form[];
  readonly digest: Buffer;
}

export class Keyring {
  readonly #entries: readonly Entry[];

  constructor(unnamed: UnnamedKeys, named: readonly RevealedKey[] = []) {
    // Named keys come first, so a scope holds even if its key is still in a variable too.
    this.#entries = [...named.map(entryOfNamed), ...entriesOfUnnamed(unnamed)];
  }

  has(use: Use): boolean {
    return this.#entries.some(({ uses }) => uses.includes(use));
  }

  /** Takes an Authorization header, and a time that says nothing of the keys. It throws `KeyRefused`. */
  admit(authorization: string | undefined, use: Use): KeyHolder {
    const offered = offeredIn(authorization ?? '');
    const known = this.#entries.filter(({ forms, digest }) =>
      offered.some(([form, its]) => timingSafeEqual(its, digest) && forms.includes(form)),
    );
    const admitted = known.find(({ uses }) => uses.includes(use));
    if (admitted) return admitted.holder;
    const { name, role } = known[0]?.holder ?? {};
    if (!name || !role) throw new KeyRefused(401, 'Invalid key');
    throw new KeyRefused(403, `The key ${quoted(name)} has the role ${role}, which may not do this.`);
  }
}

export function unnamedKeysIn(environment: NodeJS.ProcessEnv): UnnamedKeys {
  const fields = Object.keys(unnamedKeysSchema.shape);
  return Object.fromEntries(fields.map((field) => [field, environment[variableOf(field)]]));
}

function entryOfNamed({ name, role, cohorts, create, text }: RevealedKey): Entry {
  return {
    holder: { name, role, cohorts, create },
    uses: USES[role],
    forms: NAMED_FORMS,
    digest: digestOf(text),
  };
}

function entriesOfUnnamed(keys: UnnamedKeys): Entry[] {
  const { apiKey = '', secretKey = '', deploymentKeys = '', pushKeys = '', metricsKey = '' } = keys;
  const entries = (name: keyof UnnamedKeys, use: Use, forms: Form[], texts: string[]): Entry[] =>
    texts
      .filter((text) => text.trim())
      .map((text) => ({ holder: { name }, uses: [use], forms, digest: digestOf(text.trim()) }));
  const pair = [apiKey.trim(), secretKey.trim()];
  return [
    ...entries('deploymentKeys', 'look-up', ['api-key'], deploymentKeys.split(',')),
    ...entries('apiKey', 'download', ['pair'], pair.every(Boolean) ? [pair.join(':')] : []),
    ...entries('pushKeys', 'push', ['bearer', 'password'], pushKeys.split(',')),
    ...entries('metricsKey', 'metrics', ['bearer'], [metricsKey]),
  ];
}

function offeredIn(authorization: string): [Form, Buffer][] {
  const [, word = '', credentials = ''] = /^(\S+) +(.*)$/.exec(authorization) ?? [];
  const scheme = word.toLowerCase();
  if (scheme === 'bearer' || scheme === 'api-key') return [[scheme, digestOf(credentials)]];
  if (scheme !== 'basic') return [];
  const pair = Buffer.from(credentials, 'base64').toString();
  return [
    ['pair', digestOf(pair)],
    ['password', digestOf(pair.replace(/^[^:]*:?/, ''))],
  ];
}

function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
