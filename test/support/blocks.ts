import { BLOCK_BYTES, SEQUENCE_BYTES } from '../../lib/blocks/block.js';
import { decodeIds } from '../../lib/blocks/codec.js';

/** A search of Redis for an id would miss it in a coded block. Any other value is returned as it is. */
export function decodedBlock<T>(value: T): T | Buffer {
  const isCoded =
    Buffer.isBuffer(value) &&
    value.length <= BLOCK_BYTES &&
    value[SEQUENCE_BYTES] === 0xff &&
    value[SEQUENCE_BYTES + 1]! <= 32;
  if (!isCoded) return value;
  return Buffer.concat([value, ...decodeIds({ blocks: [value], count: 0, bytes: 64 * BLOCK_BYTES }).parts]);
}
