import type { Request } from '../contract/request.js';

/** What applies an expiry. Like an unpin, it passes a sync that only waits for a place. */
export const AFTER_EXPIRY = {
  action: 'reconcile',
  keepContent: true,
  automatic: true,
} as const satisfies Partial<Request>;
