// Keeps an ioredis client logged in with credentials that change. It does not load ioredis, which most commands never need.
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import type { Credentials, Login } from './endpoint.js';

/** Well inside the 15 minutes of a token. */
const REFRESH_MS = 4 * 60_000;
/** ElastiCache drops a connection 12 hours after its login, so this may fail many times. */
const RENEW_MS = 60 * 60_000;

/** The newest credentials of a login. */
export class Latest {
  readonly login: Login;
  credentials: Credentials | undefined;

  constructor(login: Login) {
    this.login = login;
  }

  async refresh(): Promise<Credentials> {
    this.credentials = await this.login.credentials();
    return this.credentials;
  }
}

export const latestByConnector: WeakMap<object, Latest> = new WeakMap();

/** Whether the server drops this client's connections unless they log in again. */
export function loginExpires(client: Redis | Cluster): boolean {
  return latestOf(client)?.login.expires ?? false;
}

/** Logs in again on the open connections, between their commands, for as long as the client lives. */
export function keepLoggedIn(client: Redis | Cluster): void {
  const latest = latestOf(client);
  if (!latest?.login.expires) return;

  let renewedAt = Date.now();
  const tick = async (): Promise<void> => {
    // Also when nothing is due: a cluster's own subscriber takes the password, but not the connector.
    const { username, password } = await latest.refresh();
    if (Date.now() - renewedAt < RENEW_MS) return;
    const open = ('nodes' in client ? client.nodes() : [client]).filter(({ status }) => status === 'ready');
    await Promise.all(open.map((node) => node.auth(username, password)));
    renewedAt = Date.now();
  };

  let timer: NodeJS.Timeout | undefined;
  client.on('ready', () => {
    // After a failure the last login still holds, and the next tick tries again.
    timer ??= setInterval(() => void tick().catch(() => {}), REFRESH_MS).unref();
  });
  client.on('end', () => {
    clearInterval(timer);
    timer = undefined;
  });
}

function latestOf(client: Redis | Cluster): Latest | undefined {
  const options: RedisOptions | undefined = 'nodes' in client ? client.options.redisOptions : client.options;
  return options?.Connector && latestByConnector.get(options.Connector);
}
