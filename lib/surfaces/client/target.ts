import * as z from 'zod';
import { ProxyKeys } from '../../amplitude/proxy-keys.js';
import { VARIABLES } from '../../contract/deployment.js';
import { CohortSyncError } from '../../contract/errors.js';
import { idSchemesSchema, schemeOptionsSchema } from '../../contract/id-scheme.js';
import { amplitudeLayoutSchema, DEFAULT_PREFIX, prefixSchema } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import { variableOf } from '../../contract/settings.js';
import { type Environment, endpointFrom } from '../../login/environment.js';
import { overriding, schemesFrom } from '../../login/hash-keys.js';
import type { StoreLocation } from '../../store/store.js';
import { chooseVault } from '../../vault/choice.js';
import type { ClientOptions } from './options.js';

/** Where a client acts: a deployment's stack, or Redis itself. */
export type Target = { readonly stack: string } | { readonly location: StoreLocation };

const layoutSchema = z.object({
  prefix: prefixSchema.default(DEFAULT_PREFIX),
  amplitude: amplitudeLayoutSchema.optional(),
  idSchemes: idSchemesSchema.optional(),
  hashKey: schemeOptionsSchema.shape.hashKey,
});

/** An option wins over a variable. Acting on the wrong place is worse than asking, so a tie is refused. */
export function clientTargetOf(options: ClientOptions): Target {
  const { environment = process.env } = options;
  const isNamed = options.redis !== undefined || options.stack !== undefined;
  const { redis, stack } = isNamed
    ? options
    : { redis: environment[VARIABLES.redis], stack: environment[variableOf('stack')] };
  if (Boolean(redis) === Boolean(stack)) refuse('Say where to act with either `redis` or `stack`.');
  if (!stack) return { location: storeLocationOf(options) };
  if (options.prefix !== undefined || options.amplitude)
    refuse('A deployment knows where its keys are. Leave out `prefix` and `amplitude`.');
  if (options.idSchemes) refuse('A deployment knows its id schemes. Leave out `idSchemes`.');
  if (options.vault !== undefined) refuse('A deployment has its own vault. Leave out `vault`.');
  return { stack };
}

export function storeLocationOf({
  environment = process.env,
  redis = environment[VARIABLES.redis],
  ...given
}: ClientOptions): StoreLocation {
  const { prefix, amplitude, idSchemes, hashKey } = parseInput(
    layoutSchema,
    {
      ...given,
      prefix: given.prefix ?? (environment[VARIABLES.prefix] || undefined),
      amplitude: given.amplitude ?? amplitudeIn(environment),
    },
    "The client's configuration",
  );
  // The variables' login belongs to the variables' server, and is never sent to another.
  const login = redis === environment[VARIABLES.redis] ? environment : { [VARIABLES.redis]: redis };
  const endpoint = endpointFrom(login);
  const vault = chooseVault(given.vault ?? environment[VARIABLES.vault], endpoint, prefix);
  return {
    endpoint,
    vault: vault && given.isKeeper ? { ...vault, keeper: 'run' } : vault,
    prefix,
    hostedIndex: ProxyKeys.of(amplitude),
    schemeOptions: overriding(schemesFrom(environment, idSchemes), { hashKey }),
  };
}

function amplitudeIn(environment: Environment): object | undefined {
  const project = environment[VARIABLES.amplitudeProject];
  return project ? { project, prefix: environment[VARIABLES.amplitudePrefix] || undefined } : undefined;
}

function refuse(message: string): never {
  throw new CohortSyncError('InvalidRequest', message);
}
