// Stores ids that share a form in about half the bytes.
//
// After its sequence number, a *coded* block has the byte 0xFF and a prefix, as a packed id. An id that is
// this prefix and then one of these is a tag, followed by its digits at two to a byte:
//
//   0x90, 0x91   a UUID in lower case, or in upper case
//   0xA0-0xBF    1 to 32 hexadecimal digits in upper case, with a letter among them
//   0xC0-0xFF    1 to 64 decimal digits, or hexadecimal ones in lower case
//
// Any other id is packed as usual, and no packed id starts with a tag. So under one prefix each id has exactly
// one code, and codes can be compared in place of ids. kernel/codec.ts does the work.
import { idEnd, idStart, SEQUENCE_BYTES } from './block.js';
import type { PackedIds } from './diff.js';
import { Kernel, SLACK_BYTES } from './kernel.js';

const CODED = 0xff;
const MAX_PREFIX_BYTES = 32;
/** Holds a prefix in the kernel's memory. */
export const PREFIX_ROOM = 1 + MAX_PREFIX_BYTES + SLACK_BYTES;
/** Only a coded block has a header. */
export const NO_HEADER: Buffer = Buffer.alloc(0);

const SAMPLED_IDS = 64;
const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}';
const FORM = new RegExp(
  `^(.{0,${MAX_PREFIX_BYTES}}?)(?:${UUID}|${UUID.replaceAll('a-f', 'A-F')}|[0-9a-f]{1,64}|[0-9A-F]{1,32})$`,
  's',
);

/** The ids of one bucket, as its blocks have them. */
export interface StoredIds {
  /** In order. */
  readonly blocks: readonly Buffer[];
  /** Repeats included. */
  readonly count: number;
  /** Of the ids once they are decoded. */
  readonly bytes: number;
}

/** The header for blocks of ids like these. It decides only how small they are. */
export function headerFor(packed: Buffer): Buffer {
  const counts = new Map<string, number>();
  let sampled = 0;
  for (let at = 0; at < packed.length && sampled < SAMPLED_IDS; at = idEnd(packed, at), sampled++) {
    const prefix = FORM.exec(packed.toString('latin1', idStart(packed, at), idEnd(packed, at)))?.[1];
    if (prefix !== undefined) counts.set(prefix, (counts.get(prefix) ?? 0) + 1);
  }
  const [prefix, count] = [...counts].sort(([, a], [, b]) => b - a)[0] ?? ['', 0];
  if (count * 4 <= sampled) return NO_HEADER;
  return Buffer.concat([Buffer.of(CODED, prefix.length), Buffer.from(prefix, 'latin1')]);
}

export function headerOf(block: Buffer): Buffer {
  if (block[SEQUENCE_BYTES] !== CODED) return NO_HEADER;
  return block.subarray(SEQUENCE_BYTES, idEnd(block, SEQUENCE_BYTES + 1));
}

/** Puts a header's prefix where the kernel is told to find it. */
export function placePrefix(header: Buffer, memory: Buffer, at: number): void {
  memory.set(header.subarray(1), at);
}

/** As one block that is not coded, however large. */
export function asStored({ parts, count }: PackedIds): StoredIds {
  const block = Buffer.concat([Buffer.alloc(SEQUENCE_BYTES), ...parts]);
  return { blocks: [block], count, bytes: block.length - SEQUENCE_BYTES };
}

/** Shared, as decoding is synchronous. */
let kernel: Kernel | undefined;

/** The result shares no memory with the blocks. */
export function decodeIds({ blocks, count, bytes }: StoredIds): PackedIds {
  kernel ??= new Kernel();
  const blockAt = PREFIX_ROOM;
  const start = blockAt + Math.max(0, ...blocks.map(({ length }) => length)) + SLACK_BYTES;
  const memory = kernel.reserve(start + bytes + SLACK_BYTES);
  let end = start;
  for (const block of blocks) {
    const header = headerOf(block);
    placePrefix(header, memory, 0);
    const length = block.copy(memory, blockAt, SEQUENCE_BYTES + header.length);
    end = kernel.functions.decodeAll(blockAt, blockAt + length, 0, end);
  }
  return { parts: [Buffer.from(memory.subarray(start, end))], count };
}
