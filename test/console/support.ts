import { onTestFinished } from 'vitest';
import { Keyring } from '../../lib/keyring/keyring.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { serveConsole } from '../../lib/surfaces/console/server.js';
import { Site } from '../support/site.js';

/** Each key's text is its name. */
const KEYS = [
  { name: 'olga', role: 'operate' },
  { name: 'vic', role: 'view' },
  { name: 'growth', role: 'operate', cohorts: ['growth-*'] },
  { name: 'app', role: 'read' },
];

export function keyringOf(keys = KEYS) {
  return new Keyring(
    {},
    keys.map((key) => ({ ...key, secret: 'env:UNUSED', text: key.name })),
  );
}

/** A console in this process, on a prefix of its own, until the test ends. */
export async function openConsole(redis, { clientOptions = {}, ...options } = {}) {
  const site = new Site(redis);
  const client = new CohortClient({
    redis: redis.url,
    prefix: site.prefix,
    environment: {},
    vault: false,
    ...clientOptions,
  });
  const [stop, log] = [new AbortController(), []];
  let served;
  const link = await new Promise((onListening, reject) => {
    served = serveConsole({
      client,
      place: 'a test',
      liveMs: 0,
      keys: () => keyringOf(),
      host: '127.0.0.1',
      port: 0,
      allowedHosts: [],
      signal: stop.signal,
      onListening,
      onAction: (line) => log.push(line),
      onError: ({ message }) => log.push(message),
      ...options,
    }).catch(reject);
  });
  onTestFinished(() => {
    stop.abort();
    return served;
  });
  return { site, client, link, url: new URL(link).origin, log };
}

export async function post(url, name, input, headers = {}) {
  const response = await fetch(`${url}/api/${name}`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', ...headers },
    body: JSON.stringify(input),
  });
  return { code: response.status, body: await response.json() };
}

/** Gives a function that calls as the page does. */
export async function loggedIn(url, key) {
  const { body: session } = await post(url, 'logIn', { key });
  return (name, input = {}, headers = {}) =>
    post(url, name, input, { Authorization: `Bearer ${session}`, ...headers });
}

/** Runs an action to its end. */
export async function act(call, action, reason = 'a test') {
  const started = await call('act', { action, reason });
  if (started.code !== 200) return started;
  for (;;) {
    const ending = await call('ending', { task: started.body });
    if (ending.body) return ending;
  }
}
