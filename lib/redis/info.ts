import { CohortSyncError } from '../contract/errors.js';
import { type Address, formatAddress } from './endpoint.js';

/** The fields of INFO. */
export type Info = Readonly<Record<string, string | undefined>>;

export function parseInfo(text: string): Info {
  const info: Record<string, string> = Object.create(null);
  for (const line of text.split('\r\n')) {
    const colon = line.indexOf(':');
    if (colon > 0) info[line.slice(0, colon)] = line.slice(colon + 1);
  }
  return info;
}

export function refuseSentinel(address: Address, info: Info): void {
  if ((info.server_mode ?? info.redis_mode) !== 'sentinel') return;
  const watched = /address=([^,]+)/.exec(info.master0 ?? '')?.[1];
  throw new CohortSyncError(
    'RedisRefused',
    `${formatAddress(address)} is a Sentinel, which holds no data. Use the URL of the ` +
      `primary${watched ? ` (it watches ${watched})` : ''}, or an address that always leads to the primary.`,
  );
}
