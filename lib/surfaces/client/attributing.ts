// Every change that a client makes says who makes it, and why.

import { userInfo } from 'node:os';
import { VARIABLES } from '../../contract/deployment.js';
import type { Attribution } from '../../contract/labels.js';
import { attributionSchema } from '../../contract/labels.js';
import { parseInput } from '../../contract/parse.js';
import type { Request } from '../../contract/request.js';
import type { Environment } from '../../login/environment.js';
import { CHANGING_OPERATIONS } from '../lambda/schema.js';
import type { Backend } from './backend.js';

/** `findActor` is asked only for a change that names nobody. */
export function attributing(backend: Backend, given: Attribution, findActor: () => Promise<string>): Backend {
  const { by, reason } = parseInput(attributionSchema, given, 'The request');
  return {
    ...backend,
    admin: async (call) =>
      backend.admin(
        CHANGING_OPERATIONS.has(call.operation) ? { ...call, by: by || (await findActor()), reason } : call,
      ),
    run: async (request, options) => {
      if (!isNoted(request)) return backend.run(request, options);
      const who = request.by || by || (request.automatic ? undefined : await findActor());
      return backend.run({ ...request, by: who, reason: request.reason ?? reason }, options);
    },
  };
}

export function localActor(environment: Environment): string {
  const named = environment[VARIABLES.actor];
  if (named) return parseInput(attributionSchema.shape.by.unwrap(), named, VARIABLES.actor);
  try {
    return userInfo().username;
  } catch {
    // A container may run as a user who has no name.
    return `user ${process.getuid?.()}`;
  }
}

/** AWS keeps an execution's input, so the reason for a pin or an erasure, which may name the person, stays out of it. */
function isNoted({ action, accept, force }: Request): boolean {
  return action === 'reconcile' ? Boolean(accept || force) : action !== 'verify' && action !== 'dry-run';
}
