// What `serve` and `run --port` share.
import { Option } from 'commander';
import * as z from 'zod';
import { parseInput } from '../../contract/parse.js';
import { variableOf } from '../../contract/settings.js';
import { accessKeysFrom, downloadGate, membershipsGate } from '../../login/access-keys.js';
import type { ServeOptions } from '../reader/server.js';
import { checked } from './options.js';
import type { Session } from './session.js';

const portSchema = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) < 65_536, 'must be a whole number from 0 to 65535')
  .transform(Number);
/** Node takes an empty host for every interface. */
const hostSchema = z.string().min(1, 'must not be empty');

export function portOption(summary: string): Option {
  return new Option('--port <port>', summary).argParser((text) => parseInput(portSchema, text, '--port'));
}

export function hostOption(): Option {
  return new Option('--host <address>', 'the address to listen on')
    .argParser(checked(hostSchema, '--host'))
    .default('127.0.0.1');
}

/** Serves until the signal, with the keys of the environment. */
export async function serveRoutes(
  session: Session,
  options: Omit<ServeOptions, 'keys' | 'onListening' | 'onError'>,
): Promise<void> {
  const keys = accessKeysFrom(process.env);
  if (membershipsGate(keys).isShut)
    session.warn(`Nobody can read memberships until ${variableOf('deploymentKeys')} is set.`);
  if (downloadGate(keys).isShut)
    session.warn(
      `Nobody can download cohorts until ${variableOf('apiKey')} and ${variableOf('secretKey')} are set.`,
    );

  const { serve } = await import('../reader/server.js');
  await serve({
    ...options,
    keys,
    onListening: (url) => session.print({ url }, [`Listening on ${url}`]),
    onError: ({ message }) => session.warn(message),
  });
}
