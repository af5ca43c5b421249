import { Hono } from 'hono';
import { Receiver } from '../../pushes/receiving/receiver.js';
import { addPushRoutes } from '../../pushes/receiving/routes.js';
import type { WebhookOptions } from '../../pushes/schema.js';
import { addRefreshRoute } from '../../refreshes/route.js';
import { acceptAndKeep } from '../../vault/keep.js';
import { Executions } from '../remote/executions.js';
import type { KeySecrets } from './api.js';
import { type ApiHandler, type Bindings, behindKeys, pathOf, reporterOf } from './api.js';
import type { HandlerHost } from './host.js';
import { vaultContextOf } from './host.js';

/** Amplitude resends after a second or two. A start that has not come off is made up for by a later push, or GC. */
const START_MS = 1000;
const START_REFRESH_MS = 10_000;

export interface PushHandlerOptions {
  readonly secrets: KeySecrets;
  readonly stateMachineArn: string;
  readonly webhooks: WebhookOptions;
}

/** The routes of `serve` that take pushes and start refreshes. Unlike the others, they write and start executions. */
export function pushHandler(
  host: HandlerHost,
  { secrets, stateMachineArn, webhooks }: PushHandlerOptions,
): ApiHandler {
  const onError = reporterOf(host, 'Push');
  const receiver = new Receiver({
    locate: () => host.location(),
    terms: (cohort) => ({ config: host.configOf(cohort) }),
    accept: (store, push, terms) => acceptAndKeep(vaultContextOf(host, 'Push', store), push, terms),
    start: async (cohort) => {
      const executions = new Executions(stateMachineArn, AbortSignal.timeout(START_MS));
      await executions.start({ cohort, action: 'reconcile', automatic: true });
    },
    onError,
  });
  return behindKeys(secrets, onError, (keys) => {
    const app = new Hono<{ Bindings: Bindings }>({
      getPath: (_request, given) => withCohortAsOneSegment(pathOf(given!.env!)),
    });
    addPushRoutes(app, {
      keys,
      webhooks: () => webhooks,
      take: (push, sender) => receiver.take(push, sender),
      onError,
    });
    addRefreshRoute(app, {
      keys,
      locate: () => host.location(),
      // The deployment's cohorts would not fit in this function's environment, but Watch stores their definitions.
      isListed: (_cohort, record) => record?.definition?.listed === true,
      start: async (cohort, { name: by }) => {
        await new Executions(stateMachineArn, AbortSignal.timeout(START_REFRESH_MS)).start({
          cohort,
          automatic: true,
          by,
        });
      },
      onError,
    });
    return app;
  });
}

/** An HTTP API has decoded the slashes in a cohort's id. */
function withCohortAsOneSegment(path: string): string {
  return path.replace(/(?<=^\/v1\/cohorts\/).+(?=\/(changes|refresh)$)/s, (cohort) =>
    cohort.replaceAll('/', '%2F'),
  );
}
