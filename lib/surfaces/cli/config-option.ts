import { Option } from 'commander';
import { DEFAULT_CONFIG } from '../../contract/names.js';
import { variableOf } from '../../contract/settings.js';
import type { LocalConfig } from '../client/local-config.js';

export function configOption(summary = 'where the cohorts are configured'): Option {
  return new Option('--config <file>', summary).env(variableOf('config')).default(DEFAULT_CONFIG);
}

/** Its schema and the cron library are loaded only by the commands that read a config. */
export async function loadConfig(path: string, warn?: (message: string) => void): Promise<LocalConfig> {
  return (await import('../client/local-config.js')).readLocalConfig(path, warn);
}
