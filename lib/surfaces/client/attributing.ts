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
  const attribute = async ({ by, reason }: Attribution, isAutomatic = false): Promise<Attribution> => {
    const said = { by: by || given.by, reason: reason ?? given.reason };
    parseInput(attributionSchema, said, 'The request');
    return { ...said, by: said.by || (isAutomatic ? undefined : await findActor()) };
  };
  return {
    ...backend,
    admin: async (call) =>
      backend.admin(CHANGING_OPERATIONS.has(call.operation) ? { ...call, ...(await attribute(call)) } : call),
    run: async (request, options) =>
      backend.run(
        isNoted(request) ? { ...request, ...(await attribute(request, request.automatic)) } : request,
        options,
      ),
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
