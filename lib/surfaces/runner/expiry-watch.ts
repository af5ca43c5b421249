// `run` ends the pins that expire, whichever process has made them.

import { expirePins } from '../../engine/upkeep/expiring.js';
import { AFTER_EXPIRY } from '../../expiry/schema.js';
import { type WatchServices, watchDue } from './due-watch.js';
import type { Stop } from './scheduler.js';

export function watchExpiries(services: WatchServices, stop: Stop): Promise<void> {
  return watchDue(services, stop, {
    name: 'The expiry of pins',
    lookMs: 1000,
    findDue: (store) => expirePins({ store, log: services.log, signal: stop.forced, count: () => {} }),
    request: AFTER_EXPIRY,
  });
}
