import { BUCKET_COUNT } from '../blocks/hash.js';
import type { ParsedKey } from '../store/keys.js';
import { Keys, parseKey } from '../store/keys.js';

/** One bucket of a change set. */
export function changesKey(keys: Keys, cohort: string, changeSet: string, bucket: number): string {
  return `${changesPrefix(keys)}${encodeURIComponent(cohort)}:${changeSet}:${bucket}`;
}

export function parseChangesKey(keys: Keys, key: string): ParsedKey | undefined {
  return parseKey(key, changesPrefix(keys), /^\d+-[0-9a-f]{16}$/, BUCKET_COUNT);
}

/** No cohort's name has a bare @, so one scan finds every kind of bucket. */
function changesPrefix({ bucketPrefix }: Keys): string {
  return `${bucketPrefix}@changes:`;
}
