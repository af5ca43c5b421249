import { Command } from 'commander';
import { CohortSyncError, toError } from '../../../contract/errors.js';
import type { KeySource } from '../../../keyring/keyring.js';
import { formatAddress } from '../../../redis/endpoint.js';
import { interruptibly } from '../interrupt.js';
import { addSyncOptions } from '../options.js';
import { hashKeyOption } from '../scheme-options.js';
import { hostOption, portOption, sideBySide } from '../serving.js';
import { Session } from '../session.js';

const ROLES = ['view', 'operate'] as const;
/** Each reading of a deployment is a call of a Lambda. */
const LIVE_MS = { redis: 750, stack: 4000 };

interface ConsoleFlags {
  readonly host: string;
  readonly port: number;
  readonly allowHost: string[];
}

export function consoleCommand(): Command {
  return addSyncOptions(new Command('console'))
    .description('serve pages that show cohorts and people, and act on them')
    .addOption(portOption('the port to listen on').default(0, 'any that is free'))
    .addOption(hostOption())
    .option(
      '--allow-host <name>',
      'also answer to this name, as behind a proxy (repeatable)',
      (name, names: string[]) => [...names, name],
      [],
    )
    .addOption(hashKeyOption())
    .action(async ({ host, port, allowHost }: ConsoleFlags, command: Command) => {
      const session = await Session.open(command, { needsKeys: true });
      const onError = (error: Error): void => session.warn(error.message);
      const keys = await keysOf(session, onError);
      if (!keys && (allowHost.length > 0 || !/^(localhost|127(\.\d+){3}|::1)$/.test(host))) {
        throw new CohortSyncError(
          'InvalidRequest',
          'To open the console to other machines, give the config keys with the role view or operate.',
        );
      }
      const { serveConsole } = await import('../../console/server.js');
      await interruptibly((interrupted) =>
        sideBySide(interrupted, (signal) => [
          session.config && followConfig(session, signal),
          serveConsole({
            client: session.clientForMany(),
            place:
              session.stack ??
              `${formatAddress(session.location.endpoint)}, prefix ${session.location.prefix}`,
            liveMs: LIVE_MS[session.stack ? 'stack' : 'redis'],
            keys,
            host,
            port,
            allowedHosts: allowHost,
            signal,
            onListening: (url) => session.print({ url }, [`The console is at ${url}`]),
            onAction: (line) => session.note(`${new Date().toISOString()} ${line}`),
            onError,
          }),
        ]),
      );
    });
}

async function keysOf(session: Session, onError: (error: Error) => void): Promise<KeySource | undefined> {
  if (!session.config?.keys?.some((key) => ROLES.some((role) => role === key.role))) return undefined;
  const { followKeys } = await import('../../../keyring/reveal.js');
  return followKeys({ unnamed: {}, named: () => session.config?.keys, roles: ROLES, onError });
}

/** An old config would let a key in that has been taken away, and a refresh would store its old definitions. */
async function followConfig(session: Session, signal: AbortSignal): Promise<void> {
  const { readLocalConfig } = await import('../../client/local-config.js');
  const { requireNoRestart, watchFile } = await import('../../runner/config-watch.js');
  await watchFile(session.options.config, signal, () => {
    try {
      const edited = readLocalConfig(session.options.config);
      requireNoRestart(session.config!, edited);
      session.config = edited;
    } catch (error) {
      session.warn(`The console keeps its last good config. ${toError(error).message}`);
    }
  });
}
