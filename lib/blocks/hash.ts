export const BUCKET_COUNT = 256;
export const BUCKETS: readonly number[] = Array.from({ length: BUCKET_COUNT }, (_, bucket) => bucket);

/** The two halves of the last hash, left here so that hashing an id allocates nothing. */
export const lastHash = new Int32Array(2);

/**
 * A 64-bit hash of `view[start, end)`. It is part of the stored format: it picks an id's bucket, and
 * its sums are a version's digest. kernel/hash.ts computes the same for many ids at once.
 */
export function hashId(view: DataView, start: number, end: number): void {
  const length = end - start;
  let high = 0x243f6a88 ^ length;
  let low = 0x13198a2e;

  // The last word overlaps the one before it, which saves a loop over the odd bytes.
  const last = length >= 4 ? view.getInt32(end - 4, true) : shortWord(view, start, end);
  for (let at = start; at < end; at += 4) {
    const word = at < end - 4 ? view.getInt32(at, true) : last;
    high = Math.imul(rotate((high + Math.imul(word, 0x85ebca77)) | 0, 13), 0x9e3779b1);
    low = (Math.imul(rotate(low ^ Math.imul(word, 0x27d4eb2f), 17), 0xc2b2ae3d) + high) | 0;
  }

  high = avalanche((high + low) | 0);
  low = avalanche((low + high) | 0);
  lastHash[0] = high + low;
  lastHash[1] = low;
}

export function lastBucket(): number {
  return lastHash[0]! >>> 24;
}

export function bucketOf(id: string): number {
  return hashOf(id) >>> 24;
}

/** Each bucket is 256 *slices*, by the next byte of the hash. */
export function sliceOf(id: string): number {
  return (hashOf(id) >>> 16) & 0xff;
}

function hashOf(id: string): number {
  const bytes = Buffer.from(id);
  hashId(viewOf(bytes), 0, bytes.length);
  return lastHash[0]!;
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

function shortWord(view: DataView, start: number, end: number): number {
  let word = 0;
  for (let at = start; at < end; at++) word = (word << 8) | view.getUint8(at);
  return word;
}

function rotate(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}

function avalanche(word: number): number {
  let mixed = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return mixed ^ (mixed >>> 16);
}
