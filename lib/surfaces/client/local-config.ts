// The config file as this machine uses it.

import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { readConfigFile } from '../../config/file.js';
import { type CohortConfig, type Config, cohortSchema, configSchema } from '../../config/schema.js';
import { staleAfterOf } from '../../config/stale-after.js';
import type { ConfiguredCohort } from '../../contract/configuration.js';
import { toError } from '../../contract/errors.js';
import { formulaSchema, isFormula } from '../../contract/formula.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import type { Source } from '../../contract/source.js';
import { locationKindOf } from '../../contract/source.js';
import { holdCommand } from '../../sources/places/command.js';
import { locateVault } from '../../vault/choice.js';

export interface LocalConfig extends Config {
  /** Each of its cohorts, with a source that this process can read. */
  readonly listed: ReadonlyMap<string, ConfiguredCohort>;
}

/** What a refresh cannot do without. */
const essentialsSchema = z.object({
  ...configSchema.pick({ prefix: true, vault: true, amplitude: true, idSchemes: true, settings: true }).shape,
  cohorts: z.array(
    z.object({
      ...cohortSchema.pick({ id: true, source: true, groupType: true, settings: true }).shape,
      owner: cohortSchema.shape.owner.catch(undefined),
      description: cohortSchema.shape.description.catch(undefined),
      schedule: cohortSchema.shape.schedule.catch(undefined),
      staleAfter: cohortSchema.shape.staleAfter.catch(undefined),
    }),
  ),
});

/** With `warn`, a mistake that no refresh depends on is only reported. */
export function readLocalConfig(path: string, warn?: (message: string) => void): LocalConfig {
  const content = readConfigFile(path);
  try {
    return localConfigOf(parseInput(configSchema, content, path), path);
  } catch (error) {
    if (!warn) throw error;
    const essentials = parseInput(essentialsSchema, content, path);
    warn(toError(error).message);
    return localConfigOf(essentials, path);
  }
}

function localConfigOf(config: Config, path: string): LocalConfig {
  const folder = resolve(dirname(path));
  const schemes = Object.entries(config.idSchemes ?? {}).map(
    ([type, { lowercase, hashKey }]) => [type, { lowercase, hashKey }] as const,
  );
  const listedOf = (cohort: CohortConfig): ConfiguredCohort => {
    const scheme = new Map(schemes).get(cohort.groupType ?? DEFAULT_GROUP_TYPE);
    return {
      cohort: cohort.id,
      source: isFormula(cohort.source) ? formulaSchema.parse(cohort.source) : sourceIn(folder, cohort.source),
      owner: cohort.owner,
      description: cohort.description,
      groupType: cohort.groupType,
      staleAfter: staleAfterOf(cohort),
      settings: cohort.settings,
      idScheme: scheme && {
        lowercase: scheme.lowercase,
        hashed: scheme.hashKey === undefined ? undefined : scheme.hashKey !== false,
      },
    };
  };
  return {
    ...config,
    vault: config.vault && locateVault(config.vault, folder),
    idSchemes: config.idSchemes && Object.fromEntries(schemes),
    listed: new Map(config.cohorts.map((cohort) => [cohort.id, listedOf(cohort)])),
  };
}

function sourceIn(folder: string, source: CohortConfig['source']): Source {
  const { exec, location = holdCommand(exec!, folder), ...reading } = source;
  return {
    ...reading,
    location: locationKindOf(location) === 'local' ? resolve(folder, location) : location,
  };
}
