// The routes that read, the same under `serve` and on Lambda.

import { ReadableStream } from 'node:stream/web';
import { type Context, Hono } from 'hono';
import { accepts } from 'hono/accepts';
import type { CohortsOf } from '../../bulk/route.js';
import { answerBulk } from '../../bulk/route.js';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import type { KeySource, Use } from '../../keyring/keyring.js';
import type { KeyHolder } from '../../keyring/scope.js';
import { covers, KeyRefused, requireCovered } from '../../keyring/scope.js';
import { readMemberships } from '../../store/member-index.js';
import type { ReadStore } from '../../store/store.js';
import { ChangesRoute } from './changes-route.js';
import { Downloads } from './downloads.js';
import { readLive } from './live.js';
import { Turnstile } from './turnstile.js';
import { LookUps } from './vouching/look-ups.js';

export interface RouteOptions<Bindings> {
  readonly store: () => Promise<ReadStore>;
  readonly keys: KeySource;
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

  /** Why a reader cannot tell may name any cohort, so these requests do not hear it. */
  const scoped = new WeakSet<Context>();
  const admit = async (c: Context, use: Use): Promise<KeyHolder> => {
    const holder = (await keys()).admit(c.req.header('Authorization'), use);
    if (holder.cohorts) scoped.add(c);
    return holder;
  };

  const cohortsFor =
    (holder: KeyHolder): CohortsOf =>
    async (groupType, id) => {
      turnstile.noteLookUp();
      const cohorts = await lookUps.cohortsOf(await options.store(), groupType, id);
      return cohorts.filter((cohort) => covers(holder, cohort));
    };

  app.get('/sdk/v2/memberships/*', async (c) => {
    const holder = await admit(c, 'look-up');
    return memberships(c, cohortsFor(holder));
  });
  app.post('/v1/memberships', async (c) => {
    const holder = await admit(c, 'look-up');
    return answerBulk(c, cohortsFor(holder), options.maxBodyBytes);
  });
  app.get('/sdk/v1/cohort/*', async (c) => {
    const holder = await admit(c, 'download');
    const cohort = segmentsOf(c).join('/');
    requireCovered(holder, cohort);
    await turnstile.turn();
    return download(c, cohort, options, downloads, lookUps);
  });
  // On Lambda, a slash in the cohort's id arrives unescaped.
  app.get('/v1/cohorts/:cohort{.+}/changes', async (c) => {
    const holder = await admit(c, 'download');
    const cohort = decodeURIComponent(c.req.path.split('/').slice(3, -1).join('/'));
    requireCovered(holder, cohort);
    return changes.answer(c, cohort);
  });
  app.on('GET', ['/health', '/status'], async (c) => {
    await readMemberships(await options.store(), DEFAULT_GROUP_TYPE, '');
    return c.text('OK');
  });
  app.onError((error, c) => {
    if (error instanceof URIError) return c.text('The path is not valid percent-encoded UTF-8', 400);
    if (error instanceof KeyRefused) return c.text(error.message, error.code);
    onError(error);
    if (!(error instanceof CohortSyncError)) return c.text('Internal error', 500);
    if (error.name === 'WrongHashKey')
      return c.text('This server lacks the hash key of that group type', 500);
    const reason =
      error.name === 'CannotTell' && !scoped.has(c) ? error.message : 'Cohorts cannot be read at the moment';
    return c.text(reason, 503, { 'Retry-After': '1' });
  });
  return app;
}

/** What follows `/sdk/<version>/<route>/`. */
function segmentsOf(c: Context): string[] {
  return c.req.path.split('/').slice(4).map(decodeURIComponent);
}

async function memberships(c: Context, cohortsOf: CohortsOf): Promise<Response> {
  // Amplitude's JVM SDK does not escape a slash in an id.
  const [groupType, ...rest] = segmentsOf(c);
  const id = rest.join('/');
  if (!groupType || groupType.includes(':')) return c.text('Invalid group type', 400);
  if (!id) return c.text('Invalid group name', 400);
  return c.json(await cohortsOf(groupType, id));
}

async function download(
  c: Context,
  cohort: string,
  options: Options,
  downloads: Downloads,
  lookUps: LookUps,
): Promise<Response> {
  const store = await options.store();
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
