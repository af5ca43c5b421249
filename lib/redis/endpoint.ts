import { isIP } from 'node:net';
import { CohortSyncError } from '../contract/errors.js';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

/** Credentials that change, and so are asked for before each new connection. */
export interface Login {
  credentials(): Promise<Credentials>;
  /** The server drops a connection that does not log in again from time to time. */
  readonly expires: boolean;
  /** What to check when the server refuses them. */
  readonly advice: string;
}

/** A server, or any node of a cluster. */
export interface Endpoint extends Address {
  readonly tls: boolean;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  /** Takes the place of the user name and the password. */
  readonly login?: Login | undefined;
  readonly db: number;
  /** The server answers a write only once no failover can lose it, so there is nothing to WAIT for. */
  readonly isDurable?: boolean | undefined;
}

export function parseRedisUrl(text: string): Endpoint {
  try {
    const url = new URL(text);
    const db = Number(url.pathname.slice(1));
    if (/^rediss?:$/.test(url.protocol) && url.hostname && Number.isInteger(db) && !url.search && !url.hash) {
      return {
        host: url.hostname.replace(/^\[(.*)]$/, '$1'),
        port: Number(url.port || 6379),
        tls: url.protocol === 'rediss:',
        username: decodeURIComponent(url.username) || undefined,
        password: decodeURIComponent(url.password) || undefined,
        db,
      };
    }
  } catch {
    // The parser's own error repeats the URL, password and all.
  }
  throw new CohortSyncError(
    'InvalidRequest',
    'The Redis URL is not valid. Use redis://[user:password@]host[:port][/db], or rediss:// for TLS, ' +
      'and percent-encode special characters in the password.',
  );
}

/** TLS allows only a name as the server's, never an address. */
export function tlsOptionsFor(host: string): { servername: string | undefined } {
  return { servername: isIP(host) ? undefined : host };
}

export function formatAddress({ host, port }: Address): string {
  return `${host}:${port}`;
}
