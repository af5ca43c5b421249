import { createHash } from 'node:crypto';
import { sum } from '../contract/figures.js';
import { BUCKETS, viewOf } from './hash.js';

/** What one bucket must hold, as counted by its writer. Every field is an unsigned 32-bit number. */
export interface BucketSummary {
  blocks: number;
  /** Of the ids, packed but not coded. */
  bytes: number;
  /** Of the blocks, without their sequence numbers. */
  storedBytes: number;
  /** The sum of the blocks' CRC-32s. */
  checksum: number;
  /** Repeats included. */
  ids: number;
  /** Sums of the halves of the ids' hashes: blind to order, and repeats do not cancel as under XOR. */
  hashHigh: number;
  hashLow: number;
}

/** One summary for each bucket. */
export type Manifest = readonly BucketSummary[];

const FIELDS = ['blocks', 'bytes', 'checksum', 'ids', 'hashHigh', 'hashLow'] as const;
const ROW_BYTES = 1 + 4 * FIELDS.length;
const NONE: BucketSummary = {
  blocks: 0,
  bytes: 0,
  storedBytes: 0,
  checksum: 0,
  ids: 0,
  hashHigh: 0,
  hashLow: 0,
};

export function emptyManifest(): Manifest {
  return BUCKETS.map(() => ({ ...NONE }));
}

export function filledBuckets(manifest: Manifest): number[] {
  return BUCKETS.filter((bucket) => manifest[bucket]!.blocks > 0);
}

export function totalOf(manifest: Manifest, field: 'ids' | 'bytes' | 'storedBytes'): number {
  return sum(manifest.map((summary) => summary[field]));
}

export function sameIds(a: BucketSummary, b: BucketSummary): boolean {
  return a.ids === b.ids && a.bytes === b.bytes && a.hashHigh === b.hashHigh && a.hashLow === b.hashLow;
}

export function addSummaries(a: BucketSummary, b: BucketSummary): BucketSummary {
  const total = { ...a, storedBytes: a.storedBytes + b.storedBytes };
  for (const field of FIELDS) total[field] = (a[field] + b[field]) >>> 0;
  return total;
}

/** Counts the ids of all of them. It describes no stored blocks. */
export function addManifests(manifests: readonly Manifest[]): Manifest {
  return emptyManifest().map((none, bucket) =>
    manifests.reduce((total, one) => addSummaries(total, one[bucket]!), none),
  );
}

/** The same for the same ids in any order. */
export function digestOf(manifest: Manifest): string {
  const content = manifest.map(({ ids, bytes, hashHigh, hashLow }) => [ids, bytes, hashHigh, hashLow]);
  return createHash('sha256').update(JSON.stringify(content)).digest('hex').slice(0, 16);
}

/**
 * Base64 of one row for each filled bucket: its number, then its `FIELDS` in little-endian order. If any block is
 * coded, a full stop follows, and then base64 of those buckets' `storedBytes`.
 */
export function encodeManifest(manifest: Manifest): string {
  const filled = filledBuckets(manifest);
  const [rows, stored] = [Buffer.alloc(ROW_BYTES * filled.length), Buffer.alloc(4 * filled.length)];
  for (const [row, bucket] of filled.entries()) {
    let at = rows.writeUInt8(bucket, ROW_BYTES * row);
    for (const field of FIELDS) at = rows.writeUInt32LE(manifest[bucket]![field], at);
    stored.writeUInt32LE(manifest[bucket]!.storedBytes, 4 * row);
  }
  const isCoded = manifest.some(({ bytes, storedBytes }) => bytes !== storedBytes);
  return (isCoded ? [rows, stored] : [rows]).map((part) => part.toString('base64')).join('.');
}

export function decodeManifest(encoded: string): Manifest {
  const manifest = emptyManifest();
  const [rows, stored] = encoded.split('.').map((part) => viewOf(Buffer.from(part, 'base64')));
  for (let row = 0; ROW_BYTES * row < rows!.byteLength; row++) {
    const summary = manifest[rows!.getUint8(ROW_BYTES * row)]!;
    FIELDS.forEach((field, index) => {
      summary[field] = rows!.getUint32(ROW_BYTES * row + 1 + 4 * index, true);
    });
    summary.storedBytes = stored?.getUint32(4 * row, true) ?? summary.bytes;
  }
  return manifest;
}
