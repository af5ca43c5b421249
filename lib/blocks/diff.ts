import { sum } from '../contract/figures.js';
import { idEnd, idStart, SEQUENCE_BYTES } from './block.js';
import type { StoredIds } from './codec.js';
import { decodeIds, headerOf, NO_HEADER, PREFIX_ROOM, placePrefix } from './codec.js';
import { Kernel, SLACK_BYTES } from './kernel.js';

/** The ids of one bucket of one version. */
export interface PackedIds {
  /** Packed ids, in stored order. No id straddles two parts. */
  readonly parts: readonly Buffer[];
  /** Repeats included. */
  readonly count: number;
}

export const NO_IDS: PackedIds = { parts: [], count: 0 };

export function forEachId(
  { parts }: Pick<PackedIds, 'parts'>,
  visit: (bytes: Buffer, start: number, end: number) => void,
): void {
  for (const part of parts)
    for (let at = 0; at < part.length; at = idEnd(part, at)) visit(part, idStart(part, at), idEnd(part, at));
}

/** Packed ids with their positions, so that none needs an object of its own. */
export class IdList {
  readonly #packed: Buffer;
  readonly #positions: Int32Array;

  constructor(packed: Buffer, positions: Int32Array) {
    this.#packed = packed;
    this.#positions = positions;
  }

  get length(): number {
    return this.#positions.length;
  }

  slice(from: number, to: number): IdList {
    return new IdList(this.#packed, this.#positions.subarray(from, to));
  }

  forEach(visit: (bytes: Buffer, start: number, end: number) => void): void {
    const packed = this.#packed;
    for (const at of this.#positions) visit(packed, idStart(packed, at), idEnd(packed, at));
  }

  filter(keep: (bytes: Buffer, start: number, end: number) => boolean): IdList {
    const packed = this.#packed;
    return new IdList(
      packed,
      this.#positions.filter((at) => keep(packed, idStart(packed, at), idEnd(packed, at))),
    );
  }

  /** A copy of just these ids, packed. */
  pack(): Buffer {
    const packed = this.#packed;
    const [first = 0, last] = [this.#positions[0], this.#positions.at(-1)];
    let bytes = 0;
    for (const at of this.#positions) bytes += idEnd(packed, at) - at;
    // Unless the list has been filtered, its ids lie side by side.
    if (last !== undefined && idEnd(packed, last) - first === bytes)
      return Buffer.from(packed.subarray(first, first + bytes));
    const copy = Buffer.allocUnsafe(bytes);
    let used = 0;
    for (const start of this.#positions)
      for (let at = start, end = idEnd(packed, start); at < end; at++) copy[used++] = packed[at]!;
    return copy;
  }

  toTexts(): string[] {
    const texts: string[] = [];
    this.forEach((bytes, start, end) => texts.push(bytes.toString('utf8', start, end)));
    return texts;
  }

  /** Views of the list, which they keep alive. */
  toBuffers(): Buffer[] {
    const ids: Buffer[] = [];
    this.forEach((bytes, start, end) => ids.push(bytes.subarray(start, end)));
    return ids;
  }
}

export interface BucketDiff {
  /** Distinct ids in the old version. */
  readonly before: number;
  /** Both lists are distinct and in stored order, so a later worker can resume part way through them. */
  readonly added: IdList;
  readonly removed: IdList;
}

const NONE = new IdList(Buffer.alloc(0), new Int32Array(0));

export const NO_CHANGE: BucketDiff = { before: 0, added: NONE, removed: NONE };

/** Shared, as a diff is synchronous. */
let kernel: Kernel | undefined;

/** Diffs two versions of a bucket. Ids are compared by their bytes. */
export function diffIds(from: PackedIds, to: PackedIds): BucketDiff {
  return diffUnder(NO_HEADER, from, to, byteLength(from) + byteLength(to));
}

/** As `diffIds`. Where all blocks have one header, as they nearly always do, only the ids that differ are decoded. */
export function diffStored(from: StoredIds, to: StoredIds): BucketDiff {
  const [header = NO_HEADER, ...others] = [...from.blocks, ...to.blocks].map(headerOf);
  if (!others.every((other) => other.equals(header))) return diffIds(decodeIds(from), decodeIds(to));
  const idsOf = ({ blocks, count }: StoredIds): PackedIds => ({
    parts: blocks.map((block) => block.subarray(SEQUENCE_BYTES + header.length)),
    count,
  });
  return diffUnder(header, idsOf(from), idsOf(to), from.bytes + to.bytes);
}

function diffUnder(header: Buffer, from: PackedIds, to: PackedIds, decodedBytes: number): BucketDiff {
  const oldEnd = byteLength(from);
  const end = oldEnd + byteLength(to);
  const cellCount = 2 ** Math.ceil(Math.log2((from.count + to.count) * 1.25 + 1));
  const cells = Math.ceil((end + SLACK_BYTES) / 4) * 4;
  const marks = cells + 4 * cellCount;
  const prefix = marks + 4 * Math.ceil(end / 32);
  const out = prefix + PREFIX_ROOM;

  kernel ??= new Kernel();
  const memory = kernel.reserve(out + decodedBytes + SLACK_BYTES).fill(0, cells, prefix);
  placePrefix(header, memory, prefix);
  let at = 0;
  for (const part of [...from.parts, ...to.parts]) at += part.copy(memory, at);

  const { enter, gather } = kernel.functions;
  const addressBits = -1 >>> Math.clz32(end + 1);
  const before = enter(0, oldEnd, cells, cellCount, marks, addressBits);
  const added = enter(oldEnd, end, cells, cellCount, marks, addressBits);
  // The table has done its work, so the list takes its place.
  const changed = gather(end, marks, prefix, out, cells);
  const positions = new Int32Array(memory.buffer, cells, changed + 1).slice();
  const ids = new IdList(Buffer.from(memory.subarray(out, out + positions[changed]!)), positions);
  return { before, removed: ids.slice(0, changed - added), added: ids.slice(changed - added, changed) };
}

export function distinctIds(ids: PackedIds): IdList {
  return diffIds(NO_IDS, ids).added;
}

function byteLength({ parts }: PackedIds): number {
  return sum(parts.map(({ length }) => length));
}
