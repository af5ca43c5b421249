// An erasure under the wrong prefix or group type would succeed, and erase nobody.

import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import { DEFAULT_SETTINGS } from '../contract/settings.js';
import { hasStoredIds } from '../core/group-type.js';
import { isDeleted } from '../core/health.js';
import { isProvisional } from '../core/invariants.js';
import type { CohortRecord } from '../core/record.js';
import type { WorkContext } from '../feature/work.js';
import { Pacer } from '../redis/pacer.js';
import { Keys } from '../store/keys.js';
import { readTopology, scanMatching, startOf } from '../store/keyspace.js';
import { readRecords } from '../store/record-store.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';

/** The scan for other prefixes only serves an error's message. */
const LONGEST_SCAN_MS = 5000;
const MOST_NAMED = 10;
const RECORD_INFIX = ':cohort:';

/** Throws unless some cohort could hold ids of this group type. It then names those that exist. */
export async function requireCohortOfType(context: WorkContext, groupType: string): Promise<void> {
  const { store } = context;
  const own = await readGroupTypes(store, await listCohorts(store));
  // A record that is lost or unreadable may have been of this type. The erasure goes on to report it.
  if (own.has(groupType) || own.has(undefined)) return;

  const { prefix } = store.keys;
  const byPrefix = await scanForCohorts(context);
  // The registry may have been lost.
  const unlisted = await readGroupTypes(store, byPrefix.get(prefix) ?? []);
  if (unlisted.has(groupType)) return;

  const found: string[] = [];
  for (const other of [...new Set([prefix, ...byPrefix.keys()])].slice(0, MOST_NAMED)) {
    const types =
      other === prefix
        ? new Set([...own, ...unlisted])
        : await readOthersTypes(store, other, byPrefix.get(other)!);
    const names = [...types].flatMap((type) => (type === undefined ? [] : quoted(type))).sort();
    if (names.length > 0) found.push(`${quoted(other)} has ${names.slice(0, MOST_NAMED).join(', ')}`);
    else if (other !== prefix) found.push(`${quoted(other)} has cohorts`);
  }
  const elsewhere =
    found.length > 0 ? `The prefix ${found.join('; the prefix ')}.` : 'No cohort was found at all.';
  throw new CohortSyncError(
    'WrongState',
    `Nothing was erased: no cohort under the prefix ${quoted(prefix)} has the group type ${quoted(groupType)}. ` +
      `${elsewhere} Check --prefix and --group-type, or pass --force to put the ids on the list all the same.`,
  );
}

/** Undefined stands for a record that is lost or cannot be read. */
async function readGroupTypes(store: Store, cohorts: readonly string[]): Promise<Set<string | undefined>> {
  const types = new Set<string | undefined>();
  for (const batch of inCohortBatches(cohorts)) {
    for (const reading of await readRecords(store, batch)) {
      const record = reading instanceof Error ? undefined : reading.record;
      if (!record || mayHoldIds(record)) types.add(record?.groupType);
    }
  }
  return types;
}

/** Now or soon. A first sync that failed leaves a record too, as likely as not under the wrong prefix. */
function mayHoldIds(record: CohortRecord): boolean {
  if (isProvisional(record)) return false;
  const isAwaited =
    record.lease !== undefined || record.held !== undefined || record.definition?.listed === true;
  return hasStoredIds(record) || (isAwaited && !isDeleted(record));
}

/** The user may have no access to another prefix. */
function readOthersTypes(store: Store, prefix: string, cohorts: string[]): Promise<Set<string | undefined>> {
  return readGroupTypes({ ...store, keys: new Keys(prefix) }, cohorts).catch((error: unknown) => {
    if (isError(error, 'RedisRefused')) return new Set();
    throw error;
  });
}

async function scanForCohorts({ store, signal }: WorkContext): Promise<Map<string, string[]>> {
  const byPrefix = new Map<string, string[]>();
  const pacer = new Pacer({ redis: store.redis, signal, latencyBudget: DEFAULT_SETTINGS.latencyBudget });
  const until = performance.now() + LONGEST_SCAN_MS;
  const from = startOf(await readTopology(store));
  for await (const { keys } of scanMatching(store, `*${RECORD_INFIX}*`, from, 'hash')) {
    for (const key of keys.map(String)) {
      const prefix = key.slice(0, key.lastIndexOf(RECORD_INFIX));
      const cohort = new Keys(prefix).parseRecord(key);
      if (cohort !== undefined) (byPrefix.get(prefix) ?? byPrefix.set(prefix, []).get(prefix)!).push(cohort);
    }
    if (performance.now() > until) break;
    await pacer.pace();
  }
  return byPrefix;
}
