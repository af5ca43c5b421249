// The deployment's keeper. A schedule starts it every minute. It reads and writes the vault.

import { findBehind } from '../lib/computed/behind.js';
import { keepPassSchema } from '../lib/contract/vault.js';
import { keepAndRestore } from '../lib/engine/upkeep/keeping.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import type { Handler } from '../lib/surfaces/lambda/handler.js';
import { stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';
import { announceKeeper } from '../lib/vault/board.js';

const EVERY_MS = 60_000;
/** One invocation may be missed, or may take as long as Lambda allows. */
const TRUSTED_MS = 16 * EVERY_MS;

export function keepHandler(host: HandlerHost): Handler {
  return stepHandler(host, {
    name: 'Keep',
    input: keepPassSchema,
    run: async (pass, context) => {
      if (context.store.location.vault) await announceKeeper(context.store, EVERY_MS, TRUSTED_MS);
      const kept = await keepAndRestore(pass, context);
      if (kept.more) return kept;
      // For a new formula, and for a promotion whose event was lost.
      const { due } = await findBehind(context.store, {});
      return { ...kept, restart: [...new Set([...kept.restart, ...due])] };
    },
  });
}

export const handler: Handler = keepHandler(awsHost);
