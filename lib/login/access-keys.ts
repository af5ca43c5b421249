import { createHash, timingSafeEqual } from 'node:crypto';
import { variableOf } from '../contract/settings.js';

/** Who may call the routes. A route whose keys are missing lets nobody in. */
export interface AccessKeys {
  readonly apiKey?: string | undefined;
  readonly secretKey?: string | undefined;
  /** Comma-separated. */
  readonly deploymentKeys?: string | undefined;
  /** Comma-separated. */
  readonly pushKeys?: string | undefined;
  /** The exception: without it, the metrics are open on loopback and on a port of their own. */
  readonly metricsKey?: string | undefined;
}

export function accessKeysFrom(environment: NodeJS.ProcessEnv): AccessKeys {
  return {
    apiKey: environment[variableOf('apiKey')],
    secretKey: environment[variableOf('secretKey')],
    pushKeys: environment[variableOf('pushKeys')],
    deploymentKeys: environment[variableOf('deploymentKeys')],
    metricsKey: environment[variableOf('metricsKey')],
  };
}

/** Checks an Authorization header of one scheme, in a time that says nothing of the keys. */
export class Gate {
  readonly #scheme: string;
  readonly #digests: readonly Buffer[];
  readonly #keyIn: (credentials: string) => string;

  constructor(scheme: string, credentials: readonly string[], keyIn = (all: string): string => all) {
    this.#keyIn = keyIn;
    this.#scheme = scheme;
    this.#digests = credentials.map(digestOf);
  }

  get isShut(): boolean {
    return this.#digests.length === 0;
  }

  admits(authorization = ''): boolean {
    const [, scheme = '', credentials = ''] = /^(\S+) +(.*)$/.exec(authorization) ?? [];
    const offered = digestOf(this.#keyIn(credentials));
    const matches = this.#digests.filter((digest) => timingSafeEqual(digest, offered));
    return matches.length > 0 && scheme.toLowerCase() === this.#scheme;
  }
}

export function downloadGate({ apiKey = '', secretKey = '' }: AccessKeys): Gate {
  const pair = [apiKey.trim(), secretKey.trim()];
  return new Gate('basic', pair.every(Boolean) ? [Buffer.from(pair.join(':')).toString('base64')] : []);
}

export function membershipsGate({ deploymentKeys }: AccessKeys): Gate {
  return new Gate('api-key', listOf(deploymentKeys));
}

/** With Basic, the key is the password, and any user name will do. */
export function pushGate({ pushKeys }: AccessKeys, scheme: 'bearer' | 'basic'): Gate {
  const passwordIn = (pair: string): string =>
    Buffer.from(pair, 'base64')
      .toString()
      .replace(/^[^:]*:?/, '');
  return new Gate(scheme, listOf(pushKeys), scheme === 'basic' ? passwordIn : undefined);
}

/** Undefined when no key is asked for. */
export function metricsGate({ metricsKey = '' }: AccessKeys): Gate | undefined {
  return metricsKey.trim() ? new Gate('bearer', [metricsKey.trim()]) : undefined;
}

function listOf(keys = ''): string[] {
  return keys
    .split(',')
    .map((key) => key.trim())
    .filter(Boolean);
}

function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
