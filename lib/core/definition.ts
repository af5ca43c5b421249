// How a cohort's definition is set, and what follows from it. definition-schema.ts says what it holds.

import type { Configuration } from '../contract/configuration.js';
import type { Labels } from '../contract/labels.js';
import type { Request } from '../contract/request.js';
import type { SettingName, SettingOverrides, Settings } from '../contract/settings.js';
import { resolveSettings } from '../contract/settings.js';
import { secondsIn } from '../contract/spans.js';
import type { Definition, Rules, StoredSource } from './definition-schema.js';
import { hasStoredIds } from './group-type.js';
import type { CohortRecord, Draft } from './record.js';

/** The settings about retention, which a sync remembers. Any other holds for its request alone. */
const REMEMBERED: readonly SettingName[] = ['keepPrevious', 'keepChanges', 'maxChangeBytes'];

/** A config, with the cohort's source as it may be stored. */
export interface Defining extends Configuration {
  readonly source?: StoredSource | undefined;
}

/** What a sync was given beside its config. */
export interface SyncWishes extends Labels {
  readonly source: StoredSource | undefined;
  readonly settings: SettingOverrides;
  readonly staleAfter: Request['staleAfter'];
}

/** An old checkout must not reset a definition, so only a current config replaces one. */
export function appliesTo({ definition }: CohortRecord, { listed, isCurrent }: Configuration): boolean {
  return listed ? isCurrent || !definition?.listed : !definition?.listed && (isCurrent || !definition);
}

export function define(record: Draft, config: Defining | undefined, now: number): void {
  if (!config || !appliesTo(record, config)) return;
  const { listed, source } = config;
  const stored = record.definition ?? emptyDefinition();
  const configured = {
    settings: { ...config.settings, ...listed?.settings },
    staleAfter: secondsOf(listed?.staleAfter),
    owner: listed?.owner,
    description: listed?.description,
  };
  // A config that lists the cohort for the first time takes over from whatever it had before.
  const remembered = listed && !stored.listed ? { settings: {} } : stored.remembered;
  record.definition = {
    ...stored,
    ...(listed && { listed: true, source, idScheme: listed.idScheme }),
    configured,
    remembered,
  };
  if (listed?.groupType && !hasStoredIds(record) && !record.lease) record.groupType = listed.groupType;
  timeStaleness(record, now);
}

/** A push gives the cohort a definition only if it has none yet. */
export function defineByPush(record: Draft, config: Defining | undefined, now: number): void {
  define(record, config, now);
  record.definition ??= emptyDefinition();
}

/** Updates the definition from a sync. Its config is taken to be the current one. */
export function defineBySync(
  record: Draft,
  config: Defining | undefined,
  wishes: SyncWishes,
  now: number,
): void {
  const isFirst = !record.live && !record.lost;
  define(record, config && { ...config, isCurrent: true }, now);
  const definition = (record.definition ??= emptyDefinition());
  if (isFirst && !definition.listed && wishes.source) definition.source = wishes.source;
  // A config that has stopped listing the cohort no longer speaks for it.
  const rules = definition.listed && config && !config.listed ? definition.configured : definition.remembered;
  const given = REMEMBERED.filter((name) => wishes.settings[name] !== undefined);
  rules.settings = {
    ...rules.settings,
    ...Object.fromEntries(given.map((name) => [name, wishes.settings[name]])),
  };
  rules.staleAfter = secondsOf(wishes.staleAfter) ?? rules.staleAfter;
  rules.owner = wishes.owner ?? rules.owner;
  rules.description = wishes.description ?? rules.description;
  timeStaleness(record, now);
}

/** For a delete. A config may still list the cohort, and a sync that waits behind it has defined it anew. */
export function dropDefinition(record: Draft): void {
  const isWanted = record.definition?.listed || record.waiters.some(({ action }) => action === 'sync');
  if (!isWanted) record.definition = undefined;
}

/** With two sources in use, a sync that names none could load the wrong one. */
export function noteSourceRead({ definition }: Draft, read: StoredSource): void {
  // A forced sync leaves out the limit on age.
  const textOf = ({ name, readable }: StoredSource): string =>
    JSON.stringify([name, { ...readable, maxSourceAge: undefined }]);
  if (definition?.source && !definition.listed && textOf(definition.source) !== textOf(read))
    definition.source = undefined;
}

export function definedSettings({ definition }: Pick<CohortRecord, 'definition'>): SettingOverrides {
  return { ...definition?.remembered.settings, ...definition?.configured.settings };
}

/** The settings of one request, given the record as that request defines it. */
export function settingsFor(
  record: Pick<CohortRecord, 'definition'>,
  config: Configuration | undefined,
  given: SettingOverrides | undefined,
): Settings {
  return resolveSettings(record.definition?.listed ? {} : config?.settings, definedSettings(record), given);
}

/** The seconds without a successful sync after which the cohort is stale. Undefined means never. */
export function staleAfterIn({ definition }: CohortRecord): number | undefined {
  return (definition?.configured.staleAfter ?? definition?.remembered.staleAfter) || undefined;
}

export function labelsOf({ definition }: CohortRecord): Labels {
  const { configured, remembered } = definition ?? {};
  return {
    owner: (configured?.owner ?? remembered?.owner) || undefined,
    description: (configured?.description ?? remembered?.description) || undefined,
  };
}

/** Makes a change, and gives the names of what it has changed in the definition that is in force. */
export function trackingDefinition(record: Draft, change: () => void): string[] {
  const before = structuredClone(inForce(record));
  change();
  const after = inForce(record);
  return Object.keys({ ...after, ...before }).filter(
    (name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]),
  );
}

function inForce(record: CohortRecord): Record<string, unknown> {
  const { configured: _a, remembered: _b, staleSince: _c, ...rest } = record.definition ?? emptyDefinition();
  return { ...rest, ...labelsOf(record), staleAfter: staleAfterIn(record), ...definedSettings(record) };
}

function timeStaleness(record: Draft, now: number): void {
  const definition = record.definition!;
  definition.staleSince = staleAfterIn(record) ? (definition.staleSince ?? now) : undefined;
}

function secondsOf(staleAfter: Request['staleAfter']): Rules['staleAfter'] {
  return staleAfter === undefined || staleAfter === false ? staleAfter : secondsIn(staleAfter);
}

function emptyDefinition(): Definition {
  return { configured: { settings: {} }, remembered: { settings: {} } };
}

/** For a delete under a config that no longer lists the cohort, which may then drop its definition. */
export function defineByDelete(record: Draft, config: Defining | undefined, now: number): void {
  if (config && !config.listed && record.definition) record.definition.listed = undefined;
  else define(record, config, now);
}
