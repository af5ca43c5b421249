// The list of erased ids, which holds none in clear. An id's *entry* is 16 bytes: the high half of its bucket hash,
// a tag for its group type, and part of a SHA-256 of both. Entries are kept sorted, in the ids' own buckets.

import { createHash } from 'node:crypto';
import { sum } from '../contract/figures.js';
import { hasInLowerCase } from './caseless.js';
import { hashId, lastHash, viewOf } from './hash.js';

export const ENTRY_BYTES = 16;
const TAG_AT = 4;
const STRONG_AT = 6;
/** With three bits set for each, about one id in a hundred then passes the filter by chance. */
const ENTRIES_A_WORD = 2;

export type IdTest = (bytes: Uint8Array, start: number, end: number) => boolean;

/** Tells the erased ids of one group type. */
export interface IdSieve {
  /** A Bloom filter, of a power of two of words. An id that it does not match is not erased. */
  readonly filter: Uint32Array;
  /** An id with capitals is then also erased if it is caseless, and its lower case is. */
  readonly foldsCase: boolean;
  readonly has: IdTest;
}

export function entryOf(groupType: string, id: Uint8Array): Buffer {
  const entry = Buffer.alloc(ENTRY_BYTES);
  hashId(viewOf(id), 0, id.length);
  entry.writeInt32BE(lastHash[0]!, 0);
  entry.writeUInt16BE(tagOf(groupType), TAG_AT);
  createHash('sha256').update(`${groupType}:`).update(id).digest().copy(entry, STRONG_AT);
  return entry;
}

export function splitEntries(entries: Buffer): Buffer[] {
  return Array.from({ length: entries.length / ENTRY_BYTES }, (_, at) =>
    entries.subarray(at * ENTRY_BYTES, (at + 1) * ENTRY_BYTES),
  );
}

/** One bucket's entries, with these added or taken out. */
export function reviseEntries(bucket: Buffer, entries: readonly Buffer[], change: 'add' | 'remove'): Buffer {
  const pieces: Buffer[] = [];
  let copied = 0;
  const sorted = entries.toSorted((a, b) => a.compare(b));
  for (const entry of sorted.filter((one, at) => at === 0 || !one.equals(sorted[at - 1]!))) {
    const at = search(bucket, (other) => entry.compare(bucket, other, other + ENTRY_BYTES) > 0);
    const isListed = entry.equals(bucket.subarray(at, at + ENTRY_BYTES));
    pieces.push(bucket.subarray(copied, at), ...(change === 'add' ? [entry] : []));
    copied = isListed ? at + ENTRY_BYTES : at;
  }
  return Buffer.concat([...pieces, bucket.subarray(copied)]);
}

export class ErasedIds {
  readonly buckets: readonly Buffer[];
  readonly count: number;
  #filter: Uint32Array | undefined;

  constructor(buckets: readonly Buffer[]) {
    this.buckets = buckets;
    this.count = sum(buckets.map(({ length }) => length)) / ENTRY_BYTES;
  }

  /** Two types may share a tag, so this errs towards true. */
  hasType(groupType: string): boolean {
    const tag = tagOf(groupType);
    return this.buckets.some((bucket) => {
      for (let at = TAG_AT; at < bucket.length; at += ENTRY_BYTES)
        if (bucket.readUInt16BE(at) === tag) return true;
      return false;
    });
  }

  sieveFor(groupType: string, foldsCase = false): IdSieve {
    const filter = (this.#filter ??= filterOf(this.buckets, this.count));
    // Each keeps a view of the bytes that it was given last.
    const [asItIs, lowered] = [this.#testFor(groupType, filter), this.#testFor(groupType, filter)];
    const inAnyCase: IdTest = (bytes, start, end) =>
      asItIs(bytes, start, end) || hasInLowerCase(lowered, bytes, start, end);
    return { filter, foldsCase, has: foldsCase ? inAnyCase : asItIs };
  }

  #testFor(groupType: string, filter: Uint32Array): IdTest {
    let input: Uint8Array | undefined;
    let view: DataView;
    return (bytes, start, end) => {
      if (bytes !== input) [input, view] = [bytes, viewOf(bytes)];
      hashId(view, start, end);
      const hash = lastHash[0]! >>> 0;
      const bits = filterBits(hash);
      if ((filter[hash & (filter.length - 1)]! & bits) !== bits) return false;

      const bucket = this.buckets[hash >>> 24]!;
      for (
        let at = firstFrom(bucket, hash);
        at < bucket.length && bucket.readUInt32BE(at) === hash;
        at += ENTRY_BYTES
      )
        if (entryOf(groupType, bytes.subarray(start, end)).compare(bucket, at, at + ENTRY_BYTES) === 0)
          return true;
      return false;
    };
  }
}

export function isErased({ has }: Pick<IdSieve, 'has'>, id: string): boolean {
  const bytes = Buffer.from(id);
  return has(bytes, 0, bytes.length);
}

function filterOf(buckets: readonly Buffer[], count: number): Uint32Array {
  const filter = new Uint32Array(2 ** Math.ceil(Math.log2(count / ENTRIES_A_WORD + 1024)));
  for (const view of buckets.map(viewOf)) {
    for (let at = 0; at < view.byteLength; at += ENTRY_BYTES) {
      const hash = view.getUint32(at);
      filter[hash & (filter.length - 1)]! |= filterBits(hash);
    }
  }
  return filter;
}

/** kernel/pack.ts computes the same. */
function filterBits(hash: number): number {
  const mixed = Math.imul(hash, 0x9e3779b1);
  return (1 << (mixed >>> 27)) | (1 << (mixed >>> 22)) | (1 << (mixed >>> 17));
}

/** Where the first entry starts that is not before what is sought. */
function search(bucket: Buffer, isBefore: (at: number) => boolean): number {
  let [low, high] = [0, bucket.length / ENTRY_BYTES];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(middle * ENTRY_BYTES)) low = middle + 1;
    else high = middle;
  }
  return low * ENTRY_BYTES;
}

/** As `search`, by hash. Hashes are spread evenly, so a guess lands near, and spares a search's jumps through memory. */
function firstFrom(bucket: Buffer, hash: number): number {
  let at = ENTRY_BYTES * Math.floor(((hash & 0xffffff) / 2 ** 24) * (bucket.length / ENTRY_BYTES));
  while (at > 0 && bucket.readUInt32BE(at - ENTRY_BYTES) >= hash) at -= ENTRY_BYTES;
  while (at < bucket.length && bucket.readUInt32BE(at) < hash) at += ENTRY_BYTES;
  return at;
}

const tags = new Map<string, number>();

function tagOf(groupType: string): number {
  if (!tags.has(groupType))
    tags.set(groupType, createHash('sha256').update(groupType).digest().readUInt16BE(0));
  return tags.get(groupType)!;
}
