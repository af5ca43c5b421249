// Writing a staged, a scratch or a derived version.

import type { IdSieve } from '../blocks/erased-ids.js';
import { decodeManifest, type Manifest } from '../blocks/manifest.js';
import { bucketSetsOf } from '../core/content.js';
import { type CohortRecord, newId, type StoredVersion } from '../core/record.js';
import { apartFromLive } from '../core/sharing.js';
import { beginVersion, type NewVersionRole } from '../core/staging.js';
import type { IdSink } from '../sources/reading.js';
import { bucketKeys, DamagedVersion, isWhole, removeTtls, unlinkKeys } from '../store/buckets.js';
import { tightestShard } from '../store/memory.js';
import { confirmReplicated, type Store } from '../store/store.js';
import { VersionWriter } from '../store/version-writer.js';
import { assertMemory } from './checks/memory.js';
import type { CohortLease } from './cohort-lease.js';
import { sweep } from './sweep.js';

export interface NewVersion {
  /** The record that lists it. */
  readonly record: CohortRecord;
  readonly id: string;
  readonly isOverrides?: boolean;
  /** The manifest of what earlier invocations wrote of it. */
  readonly soFar?: string | undefined;
  /** Keeps erased ids from reaching Redis. */
  readonly sieve?: IdSieve | undefined;
}

export interface Written<T> {
  readonly manifest: Manifest;
  /** Counts the ids that the sieve kept out. */
  readonly leftOut: Manifest;
  readonly value: T;
}

/** Lists a new version before its first write, and unlinks the one that it replaces. */
export async function listNewVersion(lease: CohortLease, role: NewVersionRole): Promise<NewVersion> {
  const id = newId();
  const { record } = await lease.update((current) => beginVersion(current, role, id));
  // A derived version is left out, as Commit sets its own requirement on the lease. Saving the version checks that it
  // is still listed.
  if (role !== 'derived') lease.require((current) => current[role] === id);
  await sweep(lease.store, record);
  return { record, id };
}

/** Adds whatever `fill` gives the sink to the version. */
export async function writeVersion<T>(
  lease: CohortLease,
  { record: { cohort }, id, isOverrides, soFar = '', sieve }: NewVersion,
  fill: (sink: IdSink) => Promise<T>,
): Promise<Written<T>> {
  const { store } = lease;
  const name = { cohort, version: id, isOverrides };
  const writer = new VersionWriter(store, name, decodeManifest(soFar), sieve);
  const shard = await tightestShard(store);
  const mayWrite = (): void => {
    lease.signal.throwIfAborted();
    assertMemory(shard, writer.bytes, "the new version's ids");
  };

  try {
    const value = await fill({
      add: (bytes, start, end) => writer.add(bytes, start, end),
      addPacked: (packed) => writer.addPacked(packed),
      drain: async () => {
        mayWrite();
        await writer.drain();
      },
    });
    const manifest = writer.seal();
    mayWrite();
    await writer.flush();
    await lease.renew();
    return { manifest, leftOut: writer.leftOut, value };
  } catch (error) {
    // The version may have been doomed and swept already, so what was written since is ours to remove.
    await writer.settle();
    await unlinkKeys(store, bucketKeys(store, name)).catch(() => {});
    throw error;
  }
}

/** Counting comes last, as a bucket could expire or be lost between an earlier count and its PERSIST (rule 7). */
export async function makePermanent(
  store: Store,
  record: CohortRecord,
  made: readonly (string | undefined)[],
): Promise<void> {
  const stored = (ids: readonly (string | undefined)[]): StoredVersion[] =>
    ids.filter((id) => id !== undefined).flatMap((id) => bucketSetsOf(record, id));
  // What they share with the live version is permanent, and Plan has counted it.
  const fresh = stored(made).map((version) => (record.damage ? version : apartFromLive(record, version)));
  // A shard that went back may have brought back the TTLs of the older versions too.
  const older = record.damage ? stored([record.live, record.previous?.version]) : [];
  for (const version of [...fresh, ...older]) await removeTtls(store, version);
  await confirmReplicated(store);
  for (const version of fresh) if (!(await isWhole(store, version))) throw new DamagedVersion(version);
}
