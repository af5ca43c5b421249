import type { ParsedKey } from '../store/keys.js';
import { Keys, parseKey } from '../store/keys.js';
import type { Store } from '../store/store.js';
import { PUSH_LIMITS } from './schema.js';

/** The set of cohorts that take pushes. */
export function inboxesKey({ prefix }: Keys): string {
  return `${prefix}:inboxes`;
}

export function inboxKey({ prefix }: Keys, cohort: string): string {
  return `${prefix}:inbox:${encodeURIComponent(cohort)}`;
}

/** One page of one try at a delivery. */
export function pageKey({ keys }: Store, cohort: string, id: string, nonce: string, page: number): string {
  return `${pagePrefix(keys)}${encodeURIComponent(cohort)}:${id}-${nonce}:${page}`;
}

export function parsePageKey(keys: Keys, key: string): ParsedKey | undefined {
  return parseKey(key, pagePrefix(keys), /^[0-9a-f]{32}-[0-9a-f]{16}$/, PUSH_LIMITS.pages + 1);
}

/** No cohort's name has a bare @, so one scan finds every kind of bucket. */
function pagePrefix({ bucketPrefix }: Keys): string {
  return `${bucketPrefix}@pushed:`;
}
