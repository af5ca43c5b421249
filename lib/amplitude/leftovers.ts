import { CohortSyncError, quoted } from '../contract/errors.js';
import { sum } from '../contract/figures.js';
import type { GcPass } from '../contract/gc.js';
import { newId } from '../core/record.js';
import type { StepContext } from '../engine/context.js';
import { addUsage, continueScan, noteProblem } from '../engine/upkeep/gc-pass.js';
import { command } from '../redis/commands.js';
import { measureEach, unlinkKeys } from '../store/buckets.js';
import { readRecord } from '../store/record-store.js';
import { confirmReplicated, type Store } from '../store/store.js';
import { ProxyCohort, RETIRED_MS } from './proxy-cohort.js';
import type { ProxyKeys } from './proxy-keys.js';
import { takeoverOf } from './takeover/state.js';

/** Far longer than a few commands take, and all that a crash can keep the proxy waiting. */
const LOCK_MS = 60_000;
const MAX_KEYS_LISTED = 400;

interface Leftover {
  readonly key: string;
  readonly bytes: number;
}

/** Scans for the keys that the proxy has leaked, and reclaims them. Returns false if time ran short first. */
export async function collectLeftovers(
  keys: ProxyKeys,
  pass: GcPass,
  context: StepContext,
): Promise<boolean> {
  if (pass.spareProxy) return true;
  pass.bucketsDone = true;
  const { report, dryRun } = pass;
  const onProblem = (error: unknown): void => noteProblem(report, error);
  return continueScan(pass, context, { prefix: keys.cohortPrefix }, async (scanned) => {
    const found = await reclaimLeftovers(context.store, keys, scanned, { dryRun, onProblem });
    addUsage(report, { keys: found.length, bytes: sum(found.map(({ bytes }) => bytes)) });
    report.proxyKeys = [...(report.proxyKeys ?? []), ...found]
      .sort((a, b) => b.bytes - a.bytes)
      .slice(0, MAX_KEYS_LISTED);
  });
}

/** Reclaims those of the scanned keys that are the proxy's orphaned versions, blobs and temp keys. */
async function reclaimLeftovers(
  store: Store,
  keys: ProxyKeys,
  scanned: readonly string[],
  { dryRun, onProblem }: { dryRun: boolean; onProblem: (error: unknown) => void },
): Promise<Leftover[]> {
  const found: Leftover[] = [];
  const cohortOf = (key: string): string | undefined => keys.parse(key)?.cohort;
  for (const cohort of new Set(scanned.flatMap((key) => cohortOf(key) ?? []))) {
    const proxy = new ProxyCohort(store, keys, cohort);
    const candidates = [...new Set(scanned)].filter((key) => cohortOf(key) === cohort);
    await unlessLoading(proxy, dryRun, async () => {
      const orphans = await orphansAmong(proxy, candidates);
      const sizes = await measureEach(store, orphans);
      if (!dryRun && orphans.length > 0) {
        // A primary that has been replaced would have answered with an old description.
        await confirmReplicated(store);
        await unlinkKeys(store, orphans);
      }
      found.push(...orphans.flatMap((key, at) => (sizes[at] === null ? [] : [{ key, bytes: sizes[at]! }])));
    }).catch(onProblem);
  }
  return found;
}

/** Borrows the loading lock, or the proxy could start to load again the very version that is unlinked. */
async function unlessLoading(proxy: ProxyCohort, dryRun: boolean, work: () => Promise<void>): Promise<void> {
  const lock = await proxy.lockState();
  if (lock === 'ours' || (lock === 'free' && dryRun)) return work();
  const holder = `cohort-sync-gc:${newId()}`;
  if (lock !== 'free' || !(await proxy.takeLock(holder, LOCK_MS))) return;
  try {
    await work();
  } finally {
    await proxy.dropLock(holder);
  }
}

/** Our own keys are listed in the record before they are written, so it is read after they were seen. */
async function orphansAmong(proxy: ProxyCohort, candidates: readonly string[]): Promise<string[]> {
  const { store, keys, id } = proxy;
  const { record } = await readRecord(store, id);
  const { text, heading } = await proxy.description();
  if (text && !heading) {
    throw new CohortSyncError(
      'DataDamaged',
      `The proxy's description of cohort ${quoted(id)} cannot be read, so its keys were left alone.`,
    );
  }

  const inUse = new Set([heading?.lastModified, ...takeoverOf(record).copies]);
  const ttls = (await store.redis.send(candidates.map((key) => command('pttl', key)))) as number[];
  return candidates.filter((key, at) => {
    const { lastModified, version } = keys.parse(key)!;
    if (version !== undefined) return version !== record?.live;
    const justRetired = ttls[at]! >= 0 && ttls[at]! <= RETIRED_MS;
    return lastModified === undefined || !(inUse.has(lastModified) || justRetired);
  });
}
