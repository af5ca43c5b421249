import { Command } from 'commander';
import { CohortSyncError } from '../../../contract/errors.js';
import type { Result } from '../../../contract/result.js';
import { describeForLog } from '../describe-result.js';
import { interruptibly } from '../interrupt.js';
import { addSyncOptions } from '../options.js';
import { hashKeyOption } from '../scheme-options.js';
import { hostOption, keysOfRoutes, metricsPortOption, portOption, serveRoutes } from '../serving.js';
import { Session } from '../session.js';

interface ServeFlags {
  readonly host: string;
  readonly port: number;
  readonly metrics?: boolean;
  readonly metricsPort?: number;
}

export function serveCommand(): Command {
  return addSyncOptions(new Command('serve'))
    .description('serve memberships, cohorts and changes over HTTP, and take pushes')
    .addOption(portOption('the port to listen on, or 0 for any').makeOptionMandatory())
    .addOption(hostOption())
    .option('--metrics', "also serve /metrics, in Prometheus's format")
    .addOption(metricsPortOption().implies({ metrics: true }))
    .addOption(hashKeyOption())
    .action(async ({ host, port, metrics, metricsPort }: ServeFlags, command: Command) => {
      const session = await Session.open(command);
      if (session.stack) {
        throw new CohortSyncError(
          'InvalidRequest',
          "serve reads Redis itself, so it needs --redis. A deployment serves with the construct's api prop.",
        );
      }
      const { config, location } = session;
      const onError = ({ message }: Error): void => session.warn(message);
      const served = metrics
        ? new (await import('../../metrics/metrics.js')).Metrics({ location, onError })
        : undefined;
      const keys = await keysOfRoutes(session, () => config);
      await interruptibly(async (signal) => {
        const options = { location, keys, metrics: served, host, port, metricsPort, signal };
        // Without push keys nothing is written, so a read-only user will do.
        if (!(await keys()).has('push')) return serveRoutes(session, options);
        const { applyPushes } = await import('../pushing.js');
        const onResult = (result: Result): void => session.note(describeForLog(result));
        return applyPushes(
          session,
          { location, config: () => config, keys, signal, onResult, onError },
          (addRoutes) => serveRoutes(session, { ...options, addRoutes }),
        );
      });
    });
}
