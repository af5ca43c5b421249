import { orderChangeBlocks } from '../blocks/changes.js';
import { DEFAULT_SETTINGS } from '../contract/settings.js';
import { scanSet } from './scan.js';
import type { ReadStore } from './store.js';

/** The blocks of one of a change set's keys. Undefined if any is lost. */
export async function readChangeBlocks(store: ReadStore, key: string): Promise<Buffer[] | undefined> {
  for (let attempt = 0; attempt < SCAN_ATTEMPTS; attempt++) {
    const scanned: Buffer[] = [];
    for await (const page of scanSet(store, key, DEFAULT_SETTINGS.scanCount)) scanned.push(...page);
    const blocks = orderChangeBlocks(scanned);
    if (blocks) return blocks;
  }
  return undefined;
}

/** A slot migration in mid-scan voids the cursor, so one short scan does not prove a loss. */
const SCAN_ATTEMPTS = 3;
