import prettyBytes from 'pretty-bytes';
import { CohortSyncError } from '../contract/errors.js';
import {
  addToChecksum,
  BLOCK_BYTES,
  blockBuffers,
  idEnd,
  idStart,
  packedLength,
  SEQUENCE_BYTES,
  writeLength,
} from './block.js';
import { headerFor, PREFIX_ROOM, placePrefix } from './codec.js';
import type { IdSieve } from './erased-ids.js';
import { BUCKET_COUNT, BUCKETS, hashId, lastBucket, lastHash, viewOf } from './hash.js';
import { MAX_ID_BYTES } from './id.js';
import { Kernel, SLACK_BYTES } from './kernel.js';
import { addSummaries, emptyManifest, type Manifest } from './manifest.js';

/** A worker holds two versions of one bucket. This is room for 200 million ids of 40 bytes. */
export const MAX_BUCKET_BYTES = 32 * 1024 * 1024;

// The kernel's memory: the ids that wait and their labels, each bucket's tally and open block, room for one id in
// lower case, the prefix of coded ids, and the filter.
const WAITING_BYTES = 32 * 1024;
const LABELS = WAITING_BYTES + SLACK_BYTES;
/** A label takes 16 bytes, and a packed id at least one. */
const TALLIES = LABELS + 16 * WAITING_BYTES;
/** As in kernel/pack.ts: stored bytes, bytes, ids, and the sums of the hashes' halves. */
const TALLY_WORDS = 5;
const BLOCKS = TALLIES + 4 * TALLY_WORDS * BUCKET_COUNT;
/** The extra cache line is room for a code that does not fit. It also keeps the blocks, which fill at one rate, from competing for a place in the CPU's cache. */
const BLOCK_STRIDE = BLOCK_BYTES + SLACK_BYTES + 64;
const LOWERED = BLOCKS + BUCKET_COUNT * BLOCK_STRIDE;
const PREFIX = LOWERED + MAX_ID_BYTES + SLACK_BYTES;
const FILTER = Math.ceil((PREFIX + PREFIX_ROOM) / 4) * 4;
const NO_SIEVE: IdSieve = { filter: new Uint32Array(1), foldsCase: false, has: () => false };

/** A new one costs V8 a full collection now and then, which is much of a small refresh. A derived version needs two. */
const spareKernels: Kernel[] = [];
const MOST_SPARE_KERNELS = 2;

/** Sorts ids into buckets and packs them into blocks, counting a manifest as it goes. The blocks are from `blockBuffers`. */
export class Packer {
  /** Counts the erased ids that it was given, which are in no block. */
  readonly leftOut: Manifest = emptyManifest();
  readonly #onBlock: (bucket: number, block: Buffer) => void;
  readonly #manifest: Manifest;
  readonly #kernel = spareKernels.pop() ?? new Kernel();
  readonly #memory: Buffer;
  readonly #view: DataView;
  readonly #sieve: IdSieve;
  #waitingBytes = 0;
  /** Chosen for the first ids, and kept for all. */
  #header: Buffer | undefined;
  #input: Uint8Array = new Uint8Array(0);
  #inputView = viewOf(this.#input);

  /** Given the manifest of an earlier packer, it continues that one's version. */
  constructor(
    onBlock: (bucket: number, block: Buffer) => void,
    manifest: Manifest = emptyManifest(),
    sieve: IdSieve = NO_SIEVE,
  ) {
    this.#onBlock = onBlock;
    this.#manifest = manifest;
    this.#sieve = sieve;
    this.#memory = this.#kernel.reserve(FILTER + sieve.filter.byteLength);
    this.#view = viewOf(this.#memory);
    new Uint32Array(this.#memory.buffer, FILTER).set(sieve.filter);
  }

  /** Ids wait until there are enough to be worth a call to the kernel. */
  add(bytes: Uint8Array, start: number, end: number): void {
    if (bytes !== this.#input) {
      this.#input = bytes;
      this.#inputView = viewOf(bytes);
    }
    const length = end - start;
    if (this.#waitingBytes + packedLength(length) > WAITING_BYTES) this.#packWaiting();
    const at = writeLength(this.#memory, this.#waitingBytes, length);
    copy(this.#inputView, start, this.#view, at, length);
    this.#waitingBytes = at + length;
  }

  addPacked(packed: Buffer): void {
    for (let done = 0; done < packed.length; ) {
      if (this.#waitingBytes === WAITING_BYTES) this.#packWaiting();
      const copied = packed.copy(
        this.#memory,
        this.#waitingBytes,
        done,
        done + WAITING_BYTES - this.#waitingBytes,
      );
      this.#waitingBytes += copied;
      done += copied;
    }
  }

  /** Call once. Its memory then goes to another packer. */
  finish(): Manifest {
    this.#packWaiting();
    for (const bucket of BUCKETS) this.#close(bucket);
    if (spareKernels.length < MOST_SPARE_KERNELS) spareKernels.push(this.#kernel);
    return this.#manifest;
  }

  #packWaiting(): void {
    const { labelIds, suspectInLowerCase, pack, fullBucket, skip } = this.#kernel.functions;
    const end = labelIds(this.#waitingBytes, LABELS, FILTER, this.#sieve.filter.length - 1);
    const header = (this.#header ??= headerFor(this.#memory.subarray(0, end)));
    placePrefix(header, this.#memory, PREFIX);
    const room = BLOCK_BYTES - SEQUENCE_BYTES - header.length;
    if (this.#sieve.foldsCase)
      suspectInLowerCase(end, LABELS, FILTER, this.#sieve.filter.length - 1, LOWERED);
    for (let at = 0; at < end; ) {
      at = pack(at, end, TALLIES, BLOCKS, BLOCK_STRIDE, room, header.length > 0 ? PREFIX : 0);
      if (at === end) break;
      if (fullBucket() < BUCKET_COUNT) this.#close(fullBucket());
      else if (this.#leavesOut(at)) {
        skip();
        at = idEnd(this.#memory, at);
      }
    }
    // What is left is the start of an id whose end did not fit.
    this.#waitingBytes = this.#memory.copy(this.#memory, 0, end, this.#waitingBytes);
  }

  #leavesOut(at: number): boolean {
    const [start, end] = [idStart(this.#memory, at), idEnd(this.#memory, at)];
    if (!this.#sieve.has(this.#memory, start, end)) return false;
    hashId(this.#view, start, end);
    const [hashHigh = 0, hashLow = 0] = lastHash;
    const one = { blocks: 1, bytes: end - at, storedBytes: end - at, checksum: 0, ids: 1, hashHigh, hashLow };
    Object.assign(this.leftOut[lastBucket()]!, addSummaries(this.leftOut[lastBucket()]!, one));
    return true;
  }

  #close(bucket: number): void {
    const tally = new Uint32Array(this.#memory.buffer, TALLIES + 4 * TALLY_WORDS * bucket, TALLY_WORDS);
    const [codedBytes = 0, bytes = 0, ids = 0, hashHigh = 0, hashLow = 0] = tally;
    if (ids === 0) return;
    const summary = this.#manifest[bucket]!;
    const start = BLOCKS + bucket * BLOCK_STRIDE;
    const header = this.#header!;
    const block = blockBuffers.take(SEQUENCE_BYTES + header.length + codedBytes);
    block.set(header, block.writeUInt32LE(summary.blocks, 0));
    this.#memory.copy(block, SEQUENCE_BYTES + header.length, start, start + codedBytes);

    summary.blocks += 1;
    summary.bytes += bytes;
    summary.storedBytes += header.length + codedBytes;
    summary.checksum = addToChecksum(summary.checksum, block);
    summary.ids += ids;
    summary.hashHigh = (summary.hashHigh + hashHigh) >>> 0;
    summary.hashLow = (summary.hashLow + hashLow) >>> 0;
    if (summary.bytes > MAX_BUCKET_BYTES) throw bucketOverflow();

    tally.fill(0);
    this.#onBlock(bucket, block);
  }
}

/** For a few bytes, a loop beats the cost of calling `Buffer.copy`. */
function copy(from: DataView, start: number, to: DataView, at: number, length: number): void {
  if (length < 4) {
    for (let done = 0; done < length; done++) to.setUint8(at + done, from.getUint8(start + done));
    return;
  }
  const last = length - 4;
  for (let done = 0; done < last; done += 4) to.setInt32(at + done, from.getInt32(start + done, true), true);
  to.setInt32(at + last, from.getInt32(start + last, true), true);
}

function bucketOverflow(): CohortSyncError {
  return new CohortSyncError(
    'SourceTooLarge',
    `One of the version's ${BUCKET_COUNT} buckets passed its limit of ${prettyBytes(MAX_BUCKET_BYTES)}. ` +
      `Either the ids come to more than ${prettyBytes(MAX_BUCKET_BYTES * BUCKET_COUNT)}, or one id is ` +
      'repeated very many times. Export distinct ids, or split the cohort.',
  );
}
