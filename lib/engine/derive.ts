// Making a version from a stored one, by rewriting only the buckets that edits, pins or erasures change.

import { createHash } from 'node:crypto';
import { setImmediate as giveWay } from 'node:timers/promises';
import { decodeLabels, encodeLabels } from '../blocks/bucket-lists.js';
import { forEachId, type PackedIds } from '../blocks/diff.js';
import type { IdSieve } from '../blocks/erased-ids.js';
import { BUCKETS } from '../blocks/hash.js';
import { digestOf, encodeManifest, type Manifest } from '../blocks/manifest.js';
import { type Edit, packIds, reviseBucket } from '../blocks/revise.js';
import { contentDigestOf, partsOf } from '../core/content.js';
import { type CohortRecord, type Version, versionOf } from '../core/record.js';
import { observeErasures } from '../erasure/input.js';
import { readErasures } from '../erasure/list.js';
import { bucketsChangedSince } from '../erasure/list-head.js';
import { mayHoldErased } from '../erasure/rules.js';
import { type CurrentPins, readCurrentPins } from '../pins/input.js';
import type { IdSink } from '../sources/reading.js';
import { readBuckets } from '../store/read-buckets.js';
import type { CohortLease } from './cohort-lease.js';
import { listNewVersion, type NewVersion, writeVersion } from './new-version.js';
import { markUpToDate, saveDerived } from './reconcile.js';

/** A change of a version's content. */
export interface ContentEdit {
  /** Those that may change. */
  readonly buckets: readonly number[];
  /** Called for each of `buckets`, in rising order. */
  readonly of: (bucket: number) => Promise<ReadonlyMap<string, Edit>>;
  /** What the version says of where its content came from. */
  readonly labels: Pick<Version, 'source' | 'pushed' | 'discards'>;
  /** Of the content after the edit, where that is known. */
  readonly digest?: string | undefined;
  /** Rewrites every bucket, so that releases of format 1 can go on using the cohort. */
  readonly sharesNothing?: boolean;
}

export interface Derived {
  readonly record: CohortRecord;
  /** The base's own, if that needed no change. */
  readonly id: string | undefined;
  /** Its members, less the base's. */
  readonly sizeGain: number;
}

interface Revision {
  readonly base: string | undefined;
  readonly buckets: readonly number[];
  readonly pins: CurrentPins;
  readonly edit: ContentEdit | undefined;
  readonly sieve: IdSieve | undefined;
}

interface Rewritten {
  readonly buckets: Set<number>;
  sizeGain: number;
  surplusGain: number;
  changesContent: boolean;
}

const NO_EDITS: ReadonlyMap<string, Edit> = new Map();

/** Gives a version that has the content of `base` after `edit`, agrees with today's pins, and has no erased id. */
export async function derive(
  lease: CohortLease,
  found: CohortRecord,
  base: string | undefined,
  edit?: ContentEdit,
): Promise<Derived> {
  const { head, sieve } = await readErasures(lease.store, found.groupType);
  const known = await observeErasures(lease, found, head);
  // Pins alone make no cohort.
  if (!edit && !(known.pins && base) && !mayHoldErased(known, base))
    return { record: known, id: base, sizeGain: 0 };
  const pins = await readCurrentPins(lease, known, sieve);
  const suspect = new Set(sieve && base ? bucketsChangedSince(head, versionOf(found, base)!.checked) : []);
  const applied = decodeLabels(versionOf(found, base)?.pins?.sums);
  const edited = new Set(edit?.buckets);
  const buckets = BUCKETS.filter(
    (bucket) =>
      edit?.sharesNothing ||
      edited.has(bucket) ||
      suspect.has(bucket) ||
      applied.get(bucket) !== pins.sums.get(bucket),
  );
  const stamps = { pins: pins.stamp, checked: head.revision || undefined };

  if (buckets.length > 0) {
    const listed = await listNewVersion(lease, 'derived');
    const made = await write(lease, listed, { base, buckets, pins, edit, sieve });
    if (made) {
      const { version, sizeGain } = made;
      const { record } = await lease.update((current) =>
        saveDerived(current, listed.id, { ...version, ...stamps }),
      );
      return { record, id: listed.id, sizeGain };
    }
  }
  const { record } = await lease.update((current) => markUpToDate(current, base, stamps));
  return { record, id: base, sizeGain: 0 };
}

/** Undefined if no bucket changes. */
async function write(
  lease: CohortLease,
  listed: NewVersion,
  revision: Revision,
): Promise<{ version: Version; sizeGain: number } | undefined> {
  const { record } = listed;
  const { base, edit } = revision;
  const { manifest: members, value: inner } = await writeVersion(lease, listed, (memberSink) =>
    writeVersion(lease, { ...listed, isOverrides: true }, (overrideSink) =>
      rewrite(lease, record, revision, [memberSink, overrideSink]),
    ),
  );
  const { buckets, sizeGain, surplusGain, changesContent } = inner.value;
  if (buckets.size === 0) return undefined;

  const parts = partsOf(record, base);
  const merged = (written: Manifest, part: number): Manifest =>
    BUCKETS.map((bucket) => (buckets.has(bucket) ? written : parts[part]!.manifest)[bucket]!);
  const [manifest, overrides] = [merged(members, 0), merged(inner.manifest, 1)];
  const shared = BUCKETS.filter(
    (bucket) => !buckets.has(bucket) && manifest[bucket]!.ids + overrides[bucket]!.ids > 0,
  );
  const { rows, notes, origin, written, source, pushed, sieved, surplus = 0 } = versionOf(record, base) ?? {};
  const digest = digestOf(manifest);
  const version = {
    manifest: encodeManifest(manifest),
    digest,
    owners: encodeLabels(new Map(shared.map((bucket) => [bucket, parts[0]!.owners?.get(bucket) ?? base!]))),
    overrides: encodeManifest(overrides) || undefined,
    surplus: surplus + surplusGain || undefined,
    // Without its origin, the next sync reads the source even if that has not changed.
    ...(changesContent
      ? { ...edit!.labels, notes, contentDigest: edit!.digest ?? digestWith(digest, overrides) }
      : {
          rows,
          notes,
          origin,
          written,
          source,
          pushed,
          sieved,
          contentDigest: contentDigestOf(record, base),
        }),
  };
  return { version, sizeGain };
}

async function rewrite(
  lease: CohortLease,
  record: CohortRecord,
  { base, buckets, pins, edit, sieve }: Revision,
  [memberSink, overrideSink]: readonly [IdSink, IdSink],
): Promise<Rewritten> {
  const rewritten: Rewritten = { buckets: new Set(), sizeGain: 0, surplusGain: 0, changesContent: false };
  const edited = new Set(edit?.buckets);
  const parts = partsOf(record, base);
  const wanted = buckets.flatMap((bucket) => parts.map((version) => ({ version, bucket })));
  const reader = readBuckets(lease.store, wanted, lease.job.settings.scanCount);
  const next = async (): Promise<PackedIds> => (await reader.next()).value!;
  try {
    for (const [done, bucket] of buckets.entries()) {
      // Small buckets need no wait for Redis, and this process may have requests to answer.
      await giveWay();
      const stored = { members: await next(), overrides: await next() };
      const edits = edited.has(bucket) ? await edit!.of(bucket) : NO_EDITS;
      const revised = reviseBucket(stored, edits, pins.of(bucket), sieve);
      lease.report(done + 1, buckets.length);
      if (!revised.changesBucket && !edit?.sharesNothing) continue;

      revised.untouched.forEach((bytes, start, end) => memberSink.add(bytes, start, end));
      await addAll(memberSink, revised.members);
      await addAll(overrideSink, revised.overrides);
      rewritten.buckets.add(bucket);
      rewritten.sizeGain += revised.sizeGain;
      rewritten.surplusGain += revised.surplusGain;
      rewritten.changesContent ||= revised.changesContent;
    }
  } finally {
    await reader.return();
  }
  return rewritten;
}

function addAll(sink: IdSink, ids: readonly string[]): Promise<void> {
  forEachId(packIds(ids), (bytes, start, end) => sink.add(bytes, start, end));
  return sink.drain();
}

/** Members and overrides together settle the content. With no overrides, the members are the content. */
function digestWith(members: string, overrides: Manifest): string {
  if (overrides.every(({ ids }) => ids === 0)) return members;
  return createHash('sha256').update(members).update(digestOf(overrides)).digest('hex').slice(0, 16);
}
