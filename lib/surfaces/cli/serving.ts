// What `serve` and `run --port` share.

import { Option } from 'commander';
import * as z from 'zod';
import { parseInput } from '../../contract/parse.js';
import { variableOf } from '../../contract/settings.js';
import type { KeySource } from '../../keyring/keyring.js';
import { Keyring, unnamedKeysIn } from '../../keyring/keyring.js';
import type { LocalConfig } from '../client/local-config.js';
import type { ServeOptions } from '../reader/server.js';
import { checked } from './options.js';
import type { Session } from './session.js';

const portSchema = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) < 65_536, 'must be a whole number from 0 to 65535')
  .transform(Number);
/** Node takes an empty host for every interface. */
const hostSchema = z.string().min(1, 'must not be empty');

export function portOption(summary: string, flag = '--port'): Option {
  return new Option(`${flag} <port>`, summary).argParser((text) => parseInput(portSchema, text, flag));
}

export function metricsPortOption(): Option {
  return portOption('serve /metrics on this port instead, where it needs no key', '--metrics-port');
}

export function hostOption(): Option {
  return new Option('--host <address>', 'the address to listen on')
    .argParser(checked(hostSchema, '--host'))
    .default('127.0.0.1');
}

interface Serving extends Omit<ServeOptions, 'port' | 'hasMetricsPort' | 'onListening' | 'onError'> {
  readonly port: number | undefined;
  readonly metricsPort: number | undefined;
}

/** The keys of the environment, and those of the config as it stands. */
export async function keysOfRoutes(
  session: Session,
  config: () => LocalConfig | undefined,
): Promise<KeySource> {
  const { followKeys } = await import('../../keyring/reveal.js');
  return followKeys({
    unnamed: unnamedKeysIn(process.env),
    named: () => config()?.keys,
    roles: ['read', 'push'],
    onError: ({ message }) => session.warn(message),
  });
}

/** Serves on each port that is given until the signal. */
export async function serveRoutes(session: Session, { port, metricsPort, ...given }: Serving): Promise<void> {
  const { serve, serveMetrics } = await import('../reader/server.js');
  if (port !== undefined) warnOfShutRoutes(session, await given.keys());
  await sideBySide(given.signal, (signal) => [
    port === undefined
      ? undefined
      : serve({
          ...given,
          port,
          signal,
          hasMetricsPort: metricsPort !== undefined,
          onListening: (url) => session.print({ url }, [`Listening on ${url}`]),
          onError: ({ message }) => session.warn(message),
        }),
    metricsPort === undefined || !given.metrics
      ? undefined
      : serveMetrics(given.metrics, {
          keys: given.keys,
          host: given.host,
          port: metricsPort,
          signal,
          onListening: (url) => session.note(`Metrics are at ${url}/metrics`),
        }),
  ]);
}

/** Waits for all parts. If one fails, the others are told to stop, so that they do not keep the process alive. */
export async function sideBySide(
  signal: AbortSignal,
  start: (signal: AbortSignal) => (Promise<void> | undefined)[],
): Promise<void> {
  const failed = new AbortController();
  const parts = start(AbortSignal.any([signal, failed.signal])).filter((part) => part !== undefined);
  await Promise.all(parts.map((part) => part.catch((error: unknown) => failed.abort(error))));
  failed.signal.throwIfAborted();
}

function warnOfShutRoutes(session: Session, keys: Keyring): void {
  const orNamed = ', or the config has a key with the role read.';
  if (!keys.has('look-up'))
    session.warn(`Nobody can read memberships until ${variableOf('deploymentKeys')} is set${orNamed}`);
  if (!keys.has('download'))
    session.warn(
      `Nobody can download cohorts until ${variableOf('apiKey')} and ${variableOf('secretKey')} are set${orNamed}`,
    );
}
