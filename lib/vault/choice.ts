import { createHash } from 'node:crypto';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseInput } from '../contract/parse.js';
import type { VaultChoice } from '../contract/vault.js';
import { vaultLocationSchema } from '../contract/vault.js';
import type { Endpoint } from '../redis/endpoint.js';

/** From an option, a variable or the config. Undefined if Redis is trusted. */
export function chooseVault(
  named: string | false | undefined,
  { host, port, db }: Endpoint,
  prefix: string,
): VaultChoice | undefined {
  if (named === false || named === 'false') return undefined;
  if (named)
    return { location: locateVault(parseInput(vaultLocationSchema, named, 'The vault')), isDefault: false };

  // systemd may give several folders.
  const { STATE_DIRECTORY, XDG_STATE_HOME } = process.env;
  const root =
    STATE_DIRECTORY?.split(':')[0] || join(XDG_STATE_HOME || join(homedir(), '.local/state'), 'cohort-sync');
  const address = [
    /^(127\.0\.0\.1|::1)$/.test(host) ? 'localhost' : host.toLowerCase(),
    port,
    db,
    prefix,
  ].join('-');
  // The first part is for people, and the hash tells apart what it makes alike.
  const hash = createHash('sha256').update(address).digest('hex').slice(0, 8);
  return {
    location: resolve(root, `${address.replace(/[^\w.-]/g, '_').slice(0, 100)}-${hash}`),
    isDefault: true,
  };
}

export function locateVault(location: string, folder = '.'): string {
  return location.startsWith('s3://') ? location : resolve(folder, location);
}
