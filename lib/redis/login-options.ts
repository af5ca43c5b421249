// ioredis takes only a fixed password. This gives it one that changes, through its `Connector` option,
// which reaches every node of a cluster and every duplicate of a client.

import { createConnection, type NetConnectOpts, Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { AbstractConnector, type RedisOptions } from 'ioredis';
import { toError } from '../contract/errors.js';
import type { Credentials, Login } from './endpoint.js';
import { Latest, latestByConnector } from './latest-login.js';

/**
 * ioredis reads the user name and the password before it asks the connector for a socket, but turns them
 * into text only afterwards. So they are objects whose text is the newest. package.json pins its version.
 */
export function loginOptions(login: Login): Pick<RedisOptions, 'username' | 'password' | 'Connector'> {
  const latest = new Latest(login);
  const Connector = class extends RefreshingConnector {
    constructor(options: unknown) {
      super(options as RedisOptions, latest);
    }
  };
  latestByConnector.set(Connector, latest);
  const late = (field: keyof Credentials): string =>
    ({ toString: () => latest.credentials?.[field] ?? '' }) as string;
  return { username: late('username'), password: late('password'), Connector };
}

class RefreshingConnector extends AbstractConnector {
  readonly #options: RedisOptions;
  readonly #latest: Latest;

  constructor(options: RedisOptions, latest: Latest) {
    super(options.disconnectTimeout ?? 0);
    this.#options = options;
    this.#latest = latest;
  }

  async connect(): Promise<Socket> {
    this.connecting = true;
    this.firstError = await this.#latest.refresh().then(() => undefined, toError);
    if (!this.connecting) throw new Error('Connection is closed.');
    // A rejection would end the client for good. After a dead socket it follows its retry strategy.
    if (this.firstError) return new Socket().destroy();

    const { host, port, family, tls } = this.#options;
    const address = { host, port, family };
    this.stream = tls
      ? connectTls({ ...address, ...(tls as ConnectionOptions) })
      : createConnection(address as NetConnectOpts);
    return this.stream.once('error', (error) => {
      this.firstError = error;
    });
  }
}
