import { Command } from 'commander';
import { configurationIn } from '../../../contract/configuration.js';
import { CohortSyncError } from '../../../contract/errors.js';
import type { Result } from '../../../contract/result.js';
import { logOf } from '../consuming.js';
import { warningsOf } from '../describe-notes.js';
import { describeForLog } from '../describe-result.js';
import { exitCodeOfOutcome } from '../exit-codes.js';
import { interruptibly } from '../interrupt.js';
import { addSyncOptions } from '../options.js';
import {
  hostOption,
  keysOfRoutes,
  metricsPortOption,
  portOption,
  serveRoutes,
  sideBySide,
} from '../serving.js';
import { Session } from '../session.js';

interface RunOptions {
  readonly host: string;
  readonly port?: number;
  readonly metricsPort?: number;
}

export function runCommand(): Command {
  const command = new Command('run')
    .description('keep every configured cohort fresh on its schedule, until stopped')
    .addOption(portOption('also serve the HTTP routes and /metrics on this port, or 0 for any'))
    .addOption(metricsPortOption())
    .addOption(hostOption());

  return addSyncOptions(command).action(async ({ host, port, metricsPort }: RunOptions) => {
    const session = await Session.open(command, { isKeeper: true });
    if (session.stack)
      throw new CohortSyncError(
        'InvalidRequest',
        'A deployment runs its own schedules. Use --redis, not --stack.',
      );
    const config = session.requireConfig();
    const [{ Runner }, { Metrics }, { applyPushes }] = await Promise.all([
      import('../../runner/runner.js'),
      import('../../metrics/metrics.js'),
      import('../pushing.js'),
    ]);
    const { location } = session;
    const log = logOf(session);
    const onError = ({ message }: Error): void => log.warn(message);
    const metrics = new Metrics({ location, onError });
    const onResult = (result: Result, seconds?: number): void => {
      const level = exitCodeOfOutcome(result.outcome) === 0 ? 'info' : 'warn';
      log[level](describeForLog(result, seconds), { result: { ...result, samples: undefined } });
      // The same rows would otherwise be reported at every tick.
      if (result.outcome === 'promoted')
        for (const warning of warningsOf(result)) log.warn(`${result.cohort}: ${warning}`);
    };
    const runner = new Runner({
      path: session.options.config,
      config,
      location,
      log,
      settings: session.settings,
      client: session.clientForMany(),
      onGcPass: metrics.countGcPasses(),
      onResult,
    });
    session.configOf = (cohort) => ({ ...configurationIn(runner.config, cohort), isCurrent: true });

    // Without a port, it needs no key's secret.
    const keys = await keysOfRoutes(session, () => (port === undefined ? undefined : runner.config));
    const serving = { location, keys, metrics, host, port, metricsPort, loadsCohorts: true };
    await interruptibly((interrupted) =>
      sideBySide(interrupted, (signal) => [
        runner.run(signal),
        applyPushes(
          session,
          { location, config: () => runner.config, keys, signal, onResult, onError },
          (addRoutes) =>
            (port ?? metricsPort) === undefined
              ? undefined
              : serveRoutes(session, { ...serving, addRoutes, signal }),
        ),
      ]),
    );
  });
}
