// Amplitude's two routes, a cohort's changes and a health check, the same under `serve` and on Lambda.

import { ReadableStream } from 'node:stream/web';
import { type Context, Hono, type MiddlewareHandler } from 'hono';
import { accepts } from 'hono/accepts';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import { type AccessKeys, downloadGate, type Gate, membershipsGate } from '../../login/access-keys.js';
import { readMemberships } from '../../store/member-index.js';
import type { ReadStore } from '../../store/store.js';
import { ChangesRoute } from './changes-route.js';
import { Downloads } from './downloads.js';
import { readLive } from './live.js';
import { Turnstile } from './turnstile.js';
import { LookUps } from './vouching/look-ups.js';

export interface RouteOptions<Bindings> {
  readonly store: () => Promise<ReadStore>;
  readonly keys: AccessKeys;
  /** The path, percent-encoded as it was sent. A URL parser would turn the id `a/../b` into `b`. */
  readonly pathOf: (bindings: Bindings) => string;
  readonly onError: (error: Error) => void;
  /** For a host that cannot stream: a download is gathered first, and refused past this. */
  readonly maxBodyBytes?: number;
}

type Options = RouteOptions<never>;

export function createRoutes<Bindings extends object>(
  options: RouteOptions<Bindings>,
): Hono<{ Bindings: Bindings }> {
  const { keys, pathOf, onError } = options;
  const app = new Hono<{ Bindings: Bindings }>({ getPath: (_request, given) => pathOf(given!.env!) });

  const turnstile = new Turnstile();
  const downloads = new Downloads(turnstile);
  const changes = new ChangesRoute(options.store, turnstile);
  const lookUps = new LookUps();

  app.get('/sdk/v2/memberships/*', behind(membershipsGate(keys)), (c) => {
    turnstile.noteLookUp();
    return memberships(c, options, lookUps);
  });
  app.get('/sdk/v1/cohort/*', behind(downloadGate(keys)), async (c) => {
    await turnstile.turn();
    return download(c, options, downloads, lookUps);
  });
  // On Lambda, a slash in the cohort's id arrives unescaped.
  app.get('/v1/cohorts/:cohort{.+}/changes', behind(downloadGate(keys)), (c) =>
    changes.answer(c, decodeURIComponent(c.req.path.split('/').slice(3, -1).join('/'))),
  );
  app.on('GET', ['/health', '/status'], async (c) => {
    await readMemberships(await options.store(), DEFAULT_GROUP_TYPE, '');
    return c.text('OK');
  });
  app.onError((error, c) => {
    if (error instanceof URIError) return c.text('The path is not valid percent-encoded UTF-8', 400);
    onError(error);
    if (!(error instanceof CohortSyncError)) return c.text('Internal error', 500);
    if (error.name === 'WrongHashKey')
      return c.text('This server lacks the hash key of that group type', 500);
    const reason = error.name === 'CannotTell' ? error.message : 'Cohorts cannot be read at the moment';
    return c.text(reason, 503, { 'Retry-After': '1' });
  });
  return app;
}

export function behind(gate: Gate): MiddlewareHandler {
  return async (c, next) =>
    gate.admits(c.req.header('Authorization')) ? next() : c.text('Invalid key', 401);
}

/** What follows `/sdk/<version>/<route>/`. */
function segmentsOf(c: Context): string[] {
  return c.req.path.split('/').slice(4).map(decodeURIComponent);
}

async function memberships(c: Context, options: Options, lookUps: LookUps): Promise<Response> {
  // Amplitude's JVM SDK does not escape a slash in an id.
  const [groupType, ...rest] = segmentsOf(c);
  const id = rest.join('/');
  if (!groupType || groupType.includes(':')) return c.text('Invalid group type', 400);
  if (!id) return c.text('Invalid group name', 400);
  return c.json(await lookUps.cohortsOf(await options.store(), groupType, id));
}

async function download(
  c: Context,
  options: Options,
  downloads: Downloads,
  lookUps: LookUps,
): Promise<Response> {
  const store = await options.store();
  const cohort = segmentsOf(c).join('/');
  const live = await readLive(store, cohort);
  if (!live) {
    await lookUps.assertNotLost(store, cohort);
    return c.text('Cohort not found', 404);
  }
  const { description } = live;
  const tooLarge = (): Response => c.text('Cohort too large', 413);
  if (description.size > (integerQuery(c, 'maxCohortSize') ?? Number.POSITIVE_INFINITY)) return tooLarge();
  if (description.lastModified === integerQuery(c, 'lastModified')) return c.body(null, 204);
  if (downloads.isFull) return c.text('Too many downloads at the moment', 503, { 'Retry-After': '1' });

  const gzip = accepts(c, { header: 'Accept-Encoding', supports: ['gzip'], default: 'identity' }) === 'gzip';
  const chunks = downloads.send({ ...live, store, gzip });
  const body =
    options.maxBodyBytes === undefined
      ? ReadableStream.from(reporting(chunks, options))
      : await gather(chunks, options.maxBodyBytes);
  if (!body) return tooLarge();
  return new Response(body, {
    headers: {
      'Content-Type': 'application/json',
      Vary: 'Accept-Encoding',
      ...(gzip && { 'Content-Encoding': 'gzip' }),
      // With its headers out first, a body that fails can only break the connection.
      ...(body instanceof ReadableStream && { 'Transfer-Encoding': 'chunked' }),
    },
  });
}

/** As at Amplitude, a value that cannot be parsed counts as absent. */
function integerQuery(c: Context, name: string): number | undefined {
  const text = c.req.query(name) ?? '';
  return /^-?\d+$/.test(text) ? Number(text) : undefined;
}

async function* reporting(chunks: AsyncIterable<Buffer>, { onError }: Options): AsyncGenerator<Buffer> {
  try {
    yield* chunks;
  } catch (error) {
    onError(toError(error));
    throw error;
  }
}

async function gather(chunks: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer | undefined> {
  const gathered: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    gathered.push(chunk);
  }
  return Buffer.concat(gathered);
}
