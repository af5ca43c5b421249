import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { etag } from 'hono/etag';
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod';
import { CohortSyncError, PASSING_ERRORS, quoted, toError } from '../../contract/errors.js';
import { parseInput } from '../../contract/parse.js';
import { Keyring, type KeySource } from '../../keyring/keyring.js';
import { type KeyHolder, KeyRefused, requireCovered } from '../../keyring/scope.js';
import type { CohortClient } from '../client/client.js';
import { listen, urlOf } from '../reader/listening.js';
import { Actions } from './actions.js';
import { knownHosts, ownPagesOnly, strictHeaders } from './guards.js';
import { Logins, newToken } from './logins.js';
import { type CallName, INPUTS } from './protocol.js';
import { concealed } from './scope.js';
import { type Answers, viewsOf } from './views.js';

const ASSETS = { 'main.js': 'text/javascript', 'style.css': 'text/css', 'icon.svg': 'image/svg+xml' };
const MAX_BODY_BYTES = 1_000_000;

export interface ConsoleOptions {
  readonly client: CohortClient;
  /** Where the client acts, in words. */
  readonly place: string;
  /** How long a reading of what may change at any moment is shared. */
  readonly liveMs: number;
  /** Without them, whoever has the link gets in, and acts as this process's user. */
  readonly keys?: KeySource | undefined;
  readonly host: string;
  readonly port: number;
  /** Names that it answers to, beside `localhost` and addresses. */
  readonly allowedHosts: readonly string[];
  readonly signal: AbortSignal;
  readonly onListening: (link: string) => void;
  /** Is given a line for each action. */
  readonly onAction: (line: string) => void;
  readonly onError: (error: Error) => void;
}

type Answer = (name: CallName, input: object, holder: KeyHolder) => Promise<unknown>;

/** Serves until the signal, which also stops the actions that run in this process. */
export async function serveConsole(options: ConsoleOptions): Promise<void> {
  const { client, signal, onError } = options;
  const views = viewsOf(client, options.liveMs, (status) => actions.withProgress(status));
  const actions: Actions = new Actions(client, signal, views.expire);
  const token = newToken();
  const ofLink = new Keyring({}, [{ name: 'link', secret: '', role: 'operate', text: token }]);
  const nameOf = ({ name }: KeyHolder): string | undefined => options.keys && name;

  const answers: Answers<CallName> = {
    ...views.answers,
    viewer: async (_, holder) => ({
      name: nameOf(holder),
      mayOperate: holder.role === 'operate',
      coversAll: !holder.cohorts,
      place: options.place,
    }),
    async act({ action, reason }, holder) {
      const cohort = 'cohort' in action ? action.cohort : undefined;
      if (cohort !== undefined) requireCovered(holder, cohort);
      else if (holder.cohorts) throw new KeyRefused(403, 'That needs a key which covers all cohorts.');
      // The reason for a pin may name its person. The activity has it, with the id masked.
      const why = action.kind === 'pin' || action.kind === 'unpin' ? '' : `: ${quoted(reason)}`;
      const words = [action.kind, cohort && quoted(cohort), `by ${quoted(holder.name)}${why}`];
      options.onAction(words.filter(Boolean).join(' '));
      return actions.start(action, { by: nameOf(holder), reason });
    },
    ending: ({ task }) => actions.ending(task),
  };

  const answer: Answer = async (name, input, holder) => {
    const { cohort, cohorts = [] } = input as { cohort?: string; cohorts?: string[] };
    for (const named of cohort ? [cohort] : cohorts) requireCovered(holder, named);
    try {
      return concealed(holder, await answers[name](input as never, holder));
    } catch (error) {
      if (!(error instanceof CohortSyncError) || error instanceof KeyRefused) throw error;
      throw new CohortSyncError(error.name, concealed(holder, { message: error.message }).message);
    }
  };

  // Wrong credentials stay wrong, whereas Redis may be back soon.
  await views.prepare().catch((error: unknown) => {
    if (!PASSING_ERRORS.some((name) => name === toError(error).name)) throw error;
    onError(toError(error));
  });
  const routes = routesOf(answer, new Logins(options.keys ?? (() => ofLink)), actions, options);
  const listener = getRequestListener(routes.fetch);
  const server = createServer((request, response) => void listener(request, response));
  const url = urlOf(await listen(server, options, '--port'));
  options.onListening(options.keys ? url : `${url}/#token=${token}`);

  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
  server.close().closeAllConnections();
  await actions.ended();
}

function routesOf(
  answer: Answer,
  logins: Logins,
  { downloads }: Actions,
  { host, allowedHosts, onError }: ConsoleOptions,
): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>();
  app.use(knownHosts([host, ...allowedHosts]));
  app.get('/download/:token', async (c) => {
    await downloads.send(c.req.param('token'), c.env.outgoing).catch(onError);
    return RESPONSE_ALREADY_SENT;
  });
  app.use(strictHeaders, (c, next) => {
    c.header('Cache-Control', 'no-store');
    return next();
  });

  app.post('/api/*', ownPagesOnly, bodyLimit({ maxSize: MAX_BODY_BYTES, onError: refuseLargeBody }));
  app.post('/api/logIn', async (c) => {
    const { key } = await bodyOf(c, z.object({ key: z.string() }));
    return c.json(await logins.logIn(key, c.env.incoming.socket.remoteAddress ?? ''));
  });
  app.post('/api/logOut', (c) => {
    logins.logOut(c.req.header('Authorization'));
    return c.json(null);
  });
  for (const name of Object.keys(INPUTS) as CallName[]) {
    app.post(`/api/${name}`, async (c) => {
      const holder = await logins.admit(c.req.header('Authorization'), name === 'act' ? 'operate' : 'view');
      return c.json(await answer(name, await bodyOf(c, INPUTS[name]), holder));
    });
  }

  for (const [name, type] of Object.entries(ASSETS)) {
    const text = builtFile(name);
    const headers = { 'Content-Type': `${type}; charset=utf-8`, 'Cache-Control': 'no-cache' };
    app.get(`/assets/${name}`, etag(), (c) => c.body(text, 200, headers));
  }
  const page = builtFile('index.html');
  app.get('*', (c) => c.html(page));

  return app.onError((error, c) => {
    const { name, message } = error;
    if (error instanceof KeyRefused) return c.json({ name, message }, error.code);
    if (error instanceof HTTPException) return c.json({ name, message }, error.status);
    if (error instanceof CohortSyncError)
      return c.json({ name, message }, PASSING_ERRORS.includes(error.name) ? 503 : 400);
    onError(error);
    return c.json({ message: 'The console has failed. Its log says why.' }, 500);
  });
}

/** JSON's own error quotes the text, which may be a key or an id. */
async function bodyOf<Schema extends z.ZodType>(c: Context, schema: Schema): Promise<z.output<Schema>> {
  return parseInput(schema, await c.req.json().catch(() => undefined), 'The request');
}

function refuseLargeBody(): never {
  throw new HTTPException(413, { message: 'That is too much at once. Use the command for long lists.' });
}

function builtFile(name: string): string {
  return readFileSync(createRequire(import.meta.url).resolve(`#dist/console/${name}`), 'utf8');
}
