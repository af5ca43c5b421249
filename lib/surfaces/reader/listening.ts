import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { CohortSyncError, toError } from '../../contract/errors.js';

export async function listen(
  server: Server,
  { host, port }: { readonly host: string; readonly port: number },
  flag: string,
): Promise<AddressInfo> {
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new CohortSyncError(
      'WrongState',
      `Cannot listen on port ${port} of ${host} (${toError(error).message}). Check ${flag} and --host.`,
    );
  });
  return server.address() as AddressInfo;
}

export function urlOf({ address, family, port }: AddressInfo): string {
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}
