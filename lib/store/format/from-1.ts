import { DAMAGE_CAUSES } from '../../contract/damage.js';
import type { StoredRecord } from './migration.js';

/** Format 2 only added fields, and stored a code for damage where format 1 had the sentence. */
export function fromFormat1({ state }: StoredRecord): StoredRecord {
  return { state: { ...state, damage: damageCodeOf(state.damage) }, extension: {} };
}

export function damageCodeOf(stored: string | undefined): string | undefined {
  return Object.entries(DAMAGE_CAUSES).find(([, sentence]) => sentence === stored)?.[0] ?? stored;
}
