import * as z from 'zod';
import { parseInput } from './parse.js';

/** Tuning. Each setting is an option of the command, a construct prop and an environment variable. */
export interface Settings {
  /**
   * The length of every lease, in seconds. A crashed refresh blocks its cohort for this long.
   * @default 60
   */
  readonly lease: number;
  /**
   * Seconds for which the previous version is kept, so that it can be rolled back to.
   * @default 86400
   */
  readonly keepPrevious: number;
  /**
   * Seconds for which it is kept who joined and who left. At 0, that is not recorded.
   * @default 172800
   */
  readonly keepChanges?: number | undefined;
  /**
   * The most bytes that the kept changes of one cohort may take. The oldest go first.
   * @default - half the size of the live version, and at least 16 MB
   */
  readonly maxChangeBytes?: number | undefined;
  /**
   * The most bytes of pushed ids that may wait in one cohort's inbox.
   * @default 512000000
   */
  readonly maxInboxBytes?: number | undefined;
  /**
   * Partitions of one refresh that are applied at once, from 1 to 40.
   * @default 4
   */
  readonly concurrency: number;
  /**
   * Partitions that a refresh is split into, from 1 to 256.
   * @default - one for every 500,000 to 2,500,000 ids
   */
  readonly partitions?: number | undefined;
  /**
   * Blocks, of 16 KB each, that one SSCAN asks for.
   * @default 16
   */
  readonly scanCount: number;
  /**
   * Index writes that a worker sends at once.
   * @default 100
   */
  readonly pipelineSize: number;
  /**
   * The most index writes a second that one refresh makes, across all its workers.
   * @default - no cap
   */
  readonly maxWritesPerSecond?: number | undefined;
  /**
   * Workers slow down while Redis answers this many milliseconds later than the network explains.
   * @default 1
   */
  readonly latencyBudget: number;
  /**
   * Cohorts that may be refreshed at once, once their sources are read. The rest queue in order.
   * Pins, pushes and erasures have as many places again.
   * @default 4
   */
  readonly maxRefreshes: number;
  /**
   * Syncs that may have begun to read their sources, and not yet ended. The rest queue in order.
   * @default - four times `maxRefreshes`
   */
  readonly maxSources?: number | undefined;
  /**
   * The share of a cohort that a version may remove without being held, from 0 to 1.
   * @default 0.5
   */
  readonly brakeThreshold: number;
  /**
   * A cohort with fewer members may turn over. It is held only if its size falls by that share, and by 10 or more.
   * @default 1000
   */
  readonly brakeMinimum?: number | undefined;
  /**
   * The share by which a version may grow a cohort without being held. At 1, it may double.
   * @default - it may grow to ten times its size, or by fewer than 1,000 members
   */
  readonly brakeGrowth?: number | undefined;
  /**
   * Lets the cohort become empty without being held, whatever its size was.
   * @default false
   */
  readonly allowEmpty?: boolean | undefined;
  /**
   * The most members that the cohort may have, from exports and from pushes.
   * @default - only the limits of a source apply
   */
  readonly maxSize?: number | undefined;
}

export type SettingName = keyof Settings;
export type SettingOverrides = { readonly [Name in SettingName]?: Settings[Name] | undefined };

export interface SettingDefinition {
  readonly schema: z.ZodNumber;
  readonly unit: string;
  readonly summary: string;
}

export function between(min: number, max: number): z.ZodNumber {
  const error = `must be a number from ${min} to ${max}`;
  return z.number({ error }).min(min, { error }).max(max, { error });
}

export function count(min: number, max: number): z.ZodNumber {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.number({ error }).int({ error }).min(min, { error }).max(max, { error });
}

/** A setting that is on or off. Its option takes no value. */
interface SwitchDefinition {
  readonly schema: z.ZodBoolean;
  readonly unit?: undefined;
  readonly summary: string;
}

export const SETTINGS: Readonly<Record<SettingName, SettingDefinition | SwitchDefinition>> = {
  lease: { schema: between(0.1, 3600), unit: 'seconds', summary: 'length of every lease' },
  keepPrevious: {
    schema: between(0, 31_536_000),
    unit: 'seconds',
    summary: 'how long the previous version is kept for a rollback',
  },
  keepChanges: {
    schema: between(0, 7_776_000),
    unit: 'seconds',
    summary: 'how long it is kept who joined and who left (default: 172800)',
  },
  maxChangeBytes: {
    schema: count(0, 100_000_000_000),
    unit: 'bytes',
    summary: "cap on a cohort's kept changes (default: half its live version, and at least 16 MB)",
  },
  maxInboxBytes: {
    schema: count(1, 2_000_000_000),
    unit: 'bytes',
    summary: "cap on the pushed ids that wait in a cohort's inbox (default: 512000000)",
  },
  concurrency: { schema: count(1, 40), unit: 'count', summary: 'partitions applied at once' },
  partitions: { schema: count(1, 256), unit: 'count', summary: 'partitions a refresh is split into' },
  scanCount: { schema: count(1, 1000), unit: 'blocks', summary: 'blocks of 16 KB that one SSCAN asks for' },
  pipelineSize: { schema: count(1, 100_000), unit: 'writes', summary: 'index writes a worker sends at once' },
  maxWritesPerSecond: {
    schema: count(1, 100_000_000),
    unit: 'writes',
    summary: 'cap on the index writes of one refresh',
  },
  latencyBudget: {
    schema: between(0.1, 60_000),
    unit: 'ms',
    summary: 'added Redis latency at which workers slow down',
  },
  maxRefreshes: { schema: count(1, 1000), unit: 'count', summary: 'cohorts refreshed at once' },
  maxSources: {
    schema: count(1, 4000),
    unit: 'count',
    summary: 'syncs that may read their sources at once (default: four times --max-refreshes)',
  },
  brakeThreshold: {
    schema: between(0, 1),
    unit: 'share',
    summary: 'share of a cohort that a version may remove without being held',
  },
  brakeMinimum: {
    schema: count(0, 200_000_000),
    unit: 'members',
    summary: 'smallest cohort whose turnover is held (default: 1000)',
  },
  brakeGrowth: {
    schema: between(0, 1_000_000),
    unit: 'share',
    summary: 'share by which a version may grow a cohort without being held (default: to ten times its size)',
  },
  allowEmpty: {
    schema: z.boolean({ error: 'must be true or false' }),
    summary: 'let a cohort become empty without being held',
  },
  maxSize: { schema: count(1, 200_000_000), unit: 'members', summary: 'refuse a cohort with more members' },
};

export const DEFAULT_SETTINGS: Settings = {
  lease: 60,
  keepPrevious: 86_400,
  concurrency: 4,
  scanCount: 16,
  pipelineSize: 100,
  latencyBudget: 1,
  maxRefreshes: 4,
  brakeThreshold: 0.5,
};

export const SETTING_NAMES = Object.keys(SETTINGS) as readonly SettingName[];

export const settingOverridesSchema: z.ZodType<SettingOverrides, SettingOverrides> = z.strictObject(
  Object.fromEntries(SETTING_NAMES.map((name) => [name, SETTINGS[name].schema.optional()])),
);

/** Later layers win. */
export function resolveSettings(...layers: readonly (SettingOverrides | undefined)[]): Settings {
  const given = layers.flatMap((layer) => Object.entries(layer ?? {}));
  return { ...DEFAULT_SETTINGS, ...Object.fromEntries(given.filter(([, value]) => value !== undefined)) };
}

export function maxSourcesOf({ maxSources, maxRefreshes }: Settings): number {
  return maxSources ?? 4 * maxRefreshes;
}

/** Only the settings that are given, of any options or props. */
export function settingsFrom(options: SettingOverrides): SettingOverrides {
  return Object.fromEntries(
    SETTING_NAMES.flatMap((name) => (options[name] === undefined ? [] : [[name, options[name]]])),
  );
}

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function variableOf(name: string): string {
  return `COHORT_SYNC_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}

export function parseSetting(name: SettingName, text: string, givenAs: string): number | boolean {
  if (!SETTINGS[name].unit)
    return parseInput(z.stringbool({ error: 'must be true or false' }), text, givenAs);
  return parseInput(SETTINGS[name].schema, text.trim() === '' ? Number.NaN : Number(text), givenAs);
}

export function settingsFromEnvironment(environment: NodeJS.ProcessEnv): SettingOverrides {
  return Object.fromEntries(
    SETTING_NAMES.flatMap((name) => {
      const text = environment[variableOf(name)];
      return text ? [[name, parseSetting(name, text, variableOf(name))]] : [];
    }),
  );
}

export function environmentOf(settings: SettingOverrides): Record<string, string> {
  return Object.fromEntries(
    Object.entries(settings).map(([name, value]) => [variableOf(name), String(value)]),
  );
}
