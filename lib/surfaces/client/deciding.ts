import { CohortSyncError } from '../../contract/errors.js';
import type { UnkeptReply } from '../lambda/schema.js';
import type { Backend } from './backend.js';

/**
 * Runs an operation that makes decisions. One that the vault lacks is still applied in full, and only then does
 * the operation fail.
 */
export async function applyingUnkept<T>(
  backend: Backend,
  work: (backend: Backend) => Promise<T>,
): Promise<T> {
  let notKept: string | undefined;
  const value = await work({
    ...backend,
    admin: async (call) => {
      const reply: unknown = await backend.admin(call);
      if (!isUnkept(reply)) return reply as never;
      notKept = reply.notKept;
      return reply.reply as never;
    },
  });
  if (notKept) throw new CohortSyncError('NotKept', notKept);
  return value;
}

function isUnkept(reply: unknown): reply is UnkeptReply {
  return typeof reply === 'object' && reply !== null && 'notKept' in reply;
}
