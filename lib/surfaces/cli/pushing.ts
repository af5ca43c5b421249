// What `serve` and `run` do for a key that may push.

import type { Request } from '../../contract/request.js';
import type { Result } from '../../contract/result.js';
import { resolveSettings } from '../../contract/settings.js';
import type { KeySource } from '../../keyring/keyring.js';
import { Applier } from '../../pushes/applier.js';
import { Receiver } from '../../pushes/receiving/receiver.js';
import { addPushRoutes } from '../../pushes/receiving/routes.js';
import { addRefreshRoute } from '../../refreshes/route.js';
import type { StoreLocation } from '../../store/store.js';
import { acceptAndKeep } from '../../vault/keep.js';
import type { LocalConfig } from '../client/local-config.js';
import { vaultContextOf } from '../lambda/host.js';
import { localHost } from '../local/host.js';
import type { ServeOptions } from '../reader/server.js';
import type { Session } from './session.js';

interface PushingOptions {
  readonly location: StoreLocation;
  /** As it stands now. */
  readonly config: () => LocalConfig | undefined;
  readonly keys: KeySource;
  readonly signal: AbortSignal;
  readonly onResult: (result: Result) => void;
  readonly onError: (error: Error) => void;
}

/** Applies pushes until the signal, and for as long as `serve` may take more. */
export async function applyPushes(
  session: Session,
  { location, config, keys, signal, onResult, onError }: PushingOptions,
  serve: (addRoutes: ServeOptions['addRoutes']) => Promise<void> | undefined,
): Promise<void> {
  const client = session.clientForMany();
  const leaseMs = (): number => resolveSettings(config()?.settings, session.settings).lease * 1000;
  const runnerOf = (requestOf: (cohort: string) => Request): Applier =>
    new Applier({
      location,
      leaseMs,
      apply: async (cohort, forced) => onResult(await client.run(requestOf(cohort), { signal: forced })),
      onError,
    });
  const applier = runnerOf((cohort) => ({ cohort, action: 'reconcile', automatic: true }));
  // Those who ask during a refresh share the next one, which is recorded as the last one's.
  const askedBy = new Map<string, string>();
  const refresher = runnerOf((cohort) => ({ cohort, automatic: true, by: askedBy.get(cohort) }));
  const host = localHost({
    location,
    onLog: ({ level, message }) => level === 'warn' && session.warn(message),
  });
  const receiver = new Receiver({
    accept: (store, push, terms) => acceptAndKeep(vaultContextOf(host, 'Push', store), push, terms),
    locate: async () => location,
    terms: (cohort) => ({ config: session.configOf(cohort), settings: session.settings }),
    start: (cohort) => applier.start(cohort),
    onError,
  });

  const served = new AbortController();
  const watching = applier.watch(AbortSignal.any([signal, served.signal]));
  try {
    await (serve((app, onRouteError) => {
      addPushRoutes(app, {
        keys,
        webhooks: () => config()?.webhooks ?? {},
        take: (push, sender) => receiver.take(push, sender),
        onError: onRouteError,
      });
      addRefreshRoute(app, {
        keys,
        locate: async () => location,
        isListed: (cohort) => config()?.listed.has(cohort) ?? false,
        start: (cohort, { name }) => {
          askedBy.set(cohort, name);
          refresher.start(cohort);
        },
        onError: onRouteError,
      });
    }) ?? watching);
  } finally {
    served.abort();
    receiver.close();
    await watching;
    await Promise.all([applier.stop(), refresher.stop()]);
  }
}
