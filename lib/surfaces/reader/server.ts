import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { Hono } from 'hono';
import { CohortSyncError, isError } from '../../contract/errors.js';
import type { KeySource } from '../../keyring/keyring.js';
import type { StoreLocation } from '../../store/store.js';
import { RedisLink } from './link.js';
import { listen, urlOf } from './listening.js';
import { doubtAboutIndex } from './live.js';
import {
  addMetricsRoute,
  isForwarded,
  isLoopback,
  METRICS_SHUT,
  type ServedMetrics,
} from './metrics-route.js';
import { createRoutes } from './routes.js';

/** Longer than a load balancer's usual 60 s, so that it is never this end that closes under a request. */
const KEEP_ALIVE_MS = 75_000;
/** A client that stops reading gives up the memory of its download after this long. */
const STALL_MS = 120_000;
/** Inside the 30 s that orchestrators usually allow after SIGTERM. */
const DRAIN_MS = 25_000;
const DRAIN_CHECK_MS = 50;
const REPEAT_ERROR_MS = 5000;

/** The label `route` of each path. A path itself may hold a member's id, and would make a series for each. */
const ROUTES: readonly [RegExp, string][] = [
  [/^\/sdk\/v2\/memberships\//, 'memberships'],
  [/^\/sdk\/v1\/cohort\//, 'download'],
  [/^\/v1\/memberships$/, 'bulk'],
  [/^\/v1\/cohorts\/.*\/refresh$/, 'refresh'],
  [/^\/v1\/cohorts\//, 'changes'],
  [/^\/v1\/webhooks\//, 'webhook'],
  [/^\/(health|status)$/, 'health'],
  [/^\/metrics$/, 'metrics'],
];

export interface ListenOptions {
  readonly keys: KeySource;
  readonly host: string;
  readonly port: number;
  /** Starts the shutdown. */
  readonly signal: AbortSignal;
  readonly onListening: (url: string) => void;
}

export interface ServeOptions extends ListenOptions {
  readonly location: StoreLocation;
  /** Without them, there is no `/metrics`. */
  readonly metrics?: ServedMetrics | undefined;
  /** `serveMetrics` has them, so this port only times its answers. */
  readonly hasMetricsPort?: boolean | undefined;
  /** Adds routes that write, which this folder knows nothing of. */
  readonly addRoutes?:
    | ((app: Hono<{ Bindings: HttpBindings }>, onError: (error: Error) => void) => void)
    | undefined;
  /** This process loads the cohorts too, so an empty index is no sign of a wrong prefix. */
  readonly loadsCohorts?: boolean | undefined;
  readonly onError: (error: Error) => void;
}

/** Serves the routes until the signal, then lets the requests in flight finish. */
export async function serve(options: ServeOptions): Promise<void> {
  const { location, keys, metrics, signal } = options;
  const link = new RedisLink(async () => location);
  const onError = withoutRepeats(options.onError);
  const paths = new WeakMap<object, string>();
  const routes = createRoutes<HttpBindings>({
    store: () => link.store(),
    keys,
    pathOf: ({ incoming }) => paths.get(incoming)!,
    onError,
  });
  options.addRoutes?.(routes, onError);
  const shared = options.hasMetricsPort ? undefined : metrics;
  let isLocal = false;
  if (shared) addMetricsRoute(routes, shared, keys, (c) => isLocal && !isForwarded(c));
  const listener = getRequestListener(routes.fetch);
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    // The listener refuses a path with `%2E%2E` or a backslash, and an id may be either. It needs only the query.
    const [path] = request.url!.split('?', 1) as [string];
    paths.set(request, path);
    request.url = `/${request.url!.slice(path.length)}`;
    if (metrics) timeAnswer(metrics, path, response);
    void listener(request, response);
  });
  server.setTimeout(STALL_MS);

  try {
    // Wrong credentials stay wrong, whereas a server that is away may be back soon.
    const store = await link.store().catch((error: unknown) => {
      if (!isError(error, 'RedisUnavailable')) throw error;
      onError(error);
    });
    // Only advice, so it does not matter if this user may not list the cohorts.
    const doubt = store && !options.loadsCohorts && (await doubtAboutIndex(store).catch(() => undefined));
    if (doubt) options.onError(new CohortSyncError('WrongState', doubt));
    const bound = await listen(server, options, '--port');
    isLocal = isLoopback(bound.address);
    if (shared && !isLocal && !(await keys()).has('metrics'))
      options.onError(new CohortSyncError('WrongState', METRICS_SHUT));
    options.onListening(urlOf(bound));
    await drainAt(signal, server);
  } finally {
    await link.close();
  }
}

/** Serves only `/metrics` until the signal. Whoever gives them a port of their own decides who reaches it. */
export async function serveMetrics(metrics: ServedMetrics, options: ListenOptions): Promise<void> {
  const routes = new Hono<{ Bindings: HttpBindings }>();
  addMetricsRoute(routes, metrics, options.keys, () => true);
  const listener = getRequestListener(routes.fetch);
  const server = createServer((request, response) => void listener(request, response));
  options.onListening(urlOf(await listen(server, options, '--metrics-port')));
  await drainAt(options.signal, server);
}

function timeAnswer(metrics: ServedMetrics, path: string, response: ServerResponse): void {
  const startedAt = performance.now();
  const route = ROUTES.find(([pattern]) => pattern.test(path))?.[1] ?? 'other';
  response.once('close', () => {
    // 499 is nginx's code for a client that hung up before it was answered.
    const code = response.headersSent ? response.statusCode : 499;
    metrics.observeRequest(route, code, (performance.now() - startedAt) / 1000);
  });
}

async function drainAt(signal: AbortSignal, server: Server): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
  // `close` ends only the connections that are idle at that moment.
  const closeIdle = setInterval(() => server.closeIdleConnections(), DRAIN_CHECK_MS);
  const closeAll = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  server.prependListener('request', (_request, response) => response.setHeader('Connection', 'close'));
  await once(server.close(), 'close');
  clearInterval(closeIdle);
  clearTimeout(closeAll);
}

/** An outage fails every request in the same way. */
function withoutRepeats(report: (error: Error) => void): (error: Error) => void {
  let last = { name: '', at: 0 };
  return (error) => {
    if (error.name === last.name && performance.now() - last.at < REPEAT_ERROR_MS) return;
    last = { name: error.name, at: performance.now() };
    report(error);
  };
}
