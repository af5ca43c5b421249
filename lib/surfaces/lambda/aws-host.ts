import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import { ProxyKeys } from '../../amplitude/proxy-keys.js';
import { VARIABLES } from '../../contract/deployment.js';
import { idSchemesSchema } from '../../contract/id-scheme.js';
import { cohortDimension, METRIC_UNITS, METRICS_NAMESPACE } from '../../contract/metrics.js';
import { type AmplitudeLayout, DEFAULT_PREFIX, prefixSchema } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import { settingsFromEnvironment } from '../../contract/settings.js';
import type { VaultChoice } from '../../contract/vault.js';
import { endpointFrom } from '../../login/environment.js';
import { schemesFrom } from '../../login/hash-keys.js';
import type { HandlerHost } from './host.js';

const serviceName = process.env[VARIABLES.deployment] ?? 'cohort-sync';

/** Configured by the function's environment. It writes JSON logs and CloudWatch's embedded metrics. */
export const awsHost: HandlerHost = {
  location: async () => ({
    endpoint: endpointFrom(process.env),
    prefix: parseInput(prefixSchema, process.env[VARIABLES.prefix] ?? DEFAULT_PREFIX, VARIABLES.prefix),
    vault: deployedVault(),
    hostedIndex: ProxyKeys.of(amplitudeLayout()),
    schemeOptions: schemesFrom(
      process.env,
      parseInput(idSchemesSchema, JSON.parse(process.env[VARIABLES.idSchemes] ?? '{}'), VARIABLES.idSchemes),
    ),
  }),
  // The cohorts would not fit in the environment. Plan and Watch get them in their payloads.
  configOf: () => ({ settings: settingsFromEnvironment(process.env) }),
  paysForTransitions: true,
  log: (fields) => {
    const logger = new Logger({ serviceName, persistentKeys: fields });
    return {
      info: (message, extra) => logger.info(message, { ...extra }),
      warn: (message, extra) => logger.warn(message, { ...extra }),
      error: (message, extra) => logger.error(message, { ...extra }),
    };
  },
  count: (metric, value, cohort) => {
    // Once for the total over all cohorts, which alarms watch, and once for the cohort.
    for (const defaultDimensions of cohort === undefined ? [{}] : [{}, cohortDimension(cohort)]) {
      const metrics = new Metrics({ namespace: METRICS_NAMESPACE, serviceName, defaultDimensions });
      metrics.addMetric(metric, METRIC_UNITS[metric], value).publishStoredMetrics();
    }
  },
};

function amplitudeLayout(): AmplitudeLayout | undefined {
  const project = process.env[VARIABLES.amplitudeProject];
  return project ? { project, prefix: process.env[VARIABLES.amplitudePrefix] } : undefined;
}

function deployedVault(): VaultChoice | undefined {
  const location = process.env[VARIABLES.vault];
  return location && location !== 'false' ? { location, isDefault: false, keeper: 'deployment' } : undefined;
}
