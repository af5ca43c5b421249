// A block is a 4-byte sequence number followed by packed ids. A packed id is its length, in one byte
// below 128 and otherwise in two with the top bit set, followed by its bytes. codec.ts has the blocks of ids that share a form.

import { crc32 } from 'node:zlib';
import { BufferPool } from './buffer-pool.js';

export const SEQUENCE_BYTES = 4;
/** With Redis's own string header, a block just fits a 16 KiB allocation. */
export const BLOCK_BYTES = 16_384 - 16;

/** For blocks on their way to Redis and back. A wave of them is one for each bucket, and two can be under way. */
export const blockBuffers: BufferPool = new BufferPool(BLOCK_BYTES, 1024);

export function packedLength(idLength: number): number {
  return idLength + (idLength < 0x80 ? 1 : 2);
}

/** Writes an id's length at `at`, and returns where its bytes go. */
export function writeLength(packed: Uint8Array, at: number, length: number): number {
  if (length < 0x80) {
    packed[at] = length;
    return at + 1;
  }
  packed[at] = 0x80 | (length >>> 8);
  packed[at + 1] = length;
  return at + 2;
}

export function idStart(packed: Uint8Array, at: number): number {
  return at + (packed[at]! < 0x80 ? 1 : 2);
}

export function idEnd(packed: Uint8Array, at: number): number {
  const first = packed[at]!;
  return first < 0x80 ? at + 1 + first : at + 2 + (((first & 0x7f) << 8) | packed[at + 1]!);
}

export function addToChecksum(checksum: number, block: Uint8Array): number {
  return (checksum + crc32(block)) >>> 0;
}
