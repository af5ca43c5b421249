// `run` has computed cohorts follow their inputs, whichever process has changed those.

import { configuredLinks, readLinks } from '../../computed/links.js';
import { BehindWatch } from '../../computed/watch.js';
import type { ConfiguredCohort } from '../../contract/configuration.js';
import { readLoss } from '../../vault/gate.js';
import { type WatchServices, watchDue } from './due-watch.js';
import type { Stop } from './scheduler.js';

interface Configured {
  readonly listed: () => Iterable<ConfiguredCohort>;
  /** Stores their definitions. */
  readonly define: () => Promise<void>;
}

export function watchInputs(
  services: WatchServices,
  stop: Stop,
  { listed, define }: Configured,
): Promise<void> {
  const watch = new BehindWatch();
  return watchDue(services, stop, {
    name: 'The following of inputs',
    lookMs: 400,
    findDue: async (store) => {
      const links = await readLinks(store);
      // After a loss, no schedule would bring a formula back.
      const linked = new Set(links.map(([, dependant]) => dependant));
      const lacksLinks = configuredLinks(listed()).some(([, dependant]) => !linked.has(dependant));
      // The restore comes first. To the next process, a Redis with cohorts and no seals would look like another one.
      if (lacksLinks && !(await readLoss(store))) await define();
      return watch.look(store, links);
    },
    request: { action: 'reconcile', automatic: true },
  });
}
