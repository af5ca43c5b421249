// Storing what a config says about cohorts.

import type { Configuration, ConfiguredCohort } from '../contract/configuration.js';
import { describeFormula, type Formula, isFormula } from '../contract/formula.js';
import type { SettingOverrides } from '../contract/settings.js';
import { resolveSettings } from '../contract/settings.js';
import type { Source } from '../contract/source.js';
import { describeLocation, locationKindOf } from '../contract/source.js';
import type { Defining } from '../core/definition.js';
import { define, trackingDefinition } from '../core/definition.js';
import type { StoredSource } from '../core/definition-schema.js';
import { programOf } from '../sources/places/command.js';
import { firstRecord } from './losses.js';
import type { Change } from './record-store.js';
import { readRecords, updateRecord, wouldChange } from './record-store.js';
import { inCohortBatches, registration } from './registry.js';
import type { Store } from './store.js';

/** A config as a record may take it. */
export function definingOf(config: Configuration | undefined): Defining | undefined {
  return config && { ...config, source: config.listed && storedSourceOf(config.listed.source) };
}

/** Redis must never be able to make a process run a command or send a secret, so such a source is only named. */
export function storedSourceOf(source: Source | Formula): StoredSource {
  if (isFormula(source)) return { name: describeFormula(source), formula: source };
  const { location, secret, querySecret, idPattern } = source;
  const kind = locationKindOf(location);
  if (kind === 'command') return { name: programOf(location), idPattern };
  if (kind === 'ids') return { name: 'ids from a program', idPattern };
  const isReadable = kind !== 'stdin' && kind !== 'amplitude' && !secret && !querySecret;
  return { name: describeLocation(location), readable: isReadable ? source : undefined, idPattern };
}

/** The names of what has changed in a cohort's definition. */
export interface Redefinition {
  readonly cohort: string;
  readonly changed: readonly string[];
}

/**
 * For `run` and a deployment: stores or replaces the definitions of their cohorts, loaded or not.
 * It writes only those that differ, and leaves alone a record that cannot be read.
 */
export async function defineCohorts(
  store: Store,
  cohorts: readonly ConfiguredCohort[],
  settings: SettingOverrides,
): Promise<Redefinition[]> {
  const redefinitions: Redefinition[] = [];
  for (const batch of inCohortBatches(cohorts)) {
    const readings = await readRecords(
      store,
      batch.map(({ cohort }) => cohort),
    );
    for (const [at, listed] of batch.entries()) {
      const reading = readings[at]!;
      if (reading instanceof Error) continue;
      const config = definingOf({ settings, listed, isCurrent: true });
      const redefine: Change<string[]> = (record, now) =>
        trackingDefinition(record, () => define(record, config, now));
      if (reading.record && !wouldChange(reading.record, reading.now, redefine)) continue;
      const claim = { ...listed, settings: resolveSettings(settings, listed.settings) };
      const { value: changed } = await updateRecord(store, listed.cohort, redefine, (now) =>
        firstRecord(store, claim, now),
      );
      await store.redis.call(registration(store, listed.cohort));
      redefinitions.push({ cohort: listed.cohort, changed });
    }
  }
  return redefinitions;
}
