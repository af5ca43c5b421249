// The config file as this machine uses it.
import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { readConfigFile } from '../../config/file.js';
import { type CohortConfig, type Config, cohortSchema, configSchema } from '../../config/schema.js';
import type { ConfiguredCohort } from '../../contract/deployment.js';
import { toError } from '../../contract/errors.js';
import { parseInput } from '../../contract/parse.js';
import { placeOf } from '../../contract/source.js';
import { staleAfterOf } from '../../contract/staleness.js';
import { holdCommand } from '../../sources/places/command.js';

export interface LocalConfig extends Config {
  /** What a refresh of each cohort is asked with. */
  readonly requests: ReadonlyMap<string, ConfiguredCohort>;
}

/** What a refresh cannot do without. */
const essentialsSchema = z.object({
  ...configSchema.pick({ prefix: true, amplitude: true, idSchemes: true, settings: true }).shape,
  cohorts: z.array(cohortSchema.pick({ id: true, source: true, groupType: true, settings: true }).strip()),
});

/** With `warn`, a mistake that no refresh depends on is only reported. */
export function readLocalConfig(path: string, warn?: (message: string) => void): LocalConfig {
  const content = readConfigFile(path);
  try {
    return localConfigOf(parseInput(configSchema, content, path), path, true);
  } catch (error) {
    if (!warn) throw error;
    const essentials = parseInput(essentialsSchema, content, path);
    warn(toError(error).message);
    return localConfigOf(essentials, path, false);
  }
}

function localConfigOf(config: Config, path: string, knowsSchedules: boolean): LocalConfig {
  const folder = resolve(dirname(path));
  const requestOf = (cohort: CohortConfig): ConfiguredCohort => {
    const { exec, location = holdCommand(exec!, folder), ...reading } = cohort.source;
    return {
      cohort: cohort.id,
      source: { ...reading, location: placeOf(location) === 'local' ? resolve(folder, location) : location },
      groupType: cohort.groupType,
      staleAfter: knowsSchedules ? staleAfterOf(cohort) : undefined,
      settings: { ...config.settings, ...cohort.settings },
    };
  };
  const schemes = Object.entries(config.idSchemes ?? {}).map(([type, { lowercase, hashKey }]) => [
    type,
    { lowercase, hashKey },
  ]);
  return {
    ...config,
    idSchemes: config.idSchemes && Object.fromEntries(schemes),
    requests: new Map(config.cohorts.map((cohort) => [cohort.id, requestOf(cohort)])),
  };
}
