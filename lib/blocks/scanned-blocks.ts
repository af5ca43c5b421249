import { sum } from '../contract/figures.js';
import { addToChecksum, BLOCK_BYTES, SEQUENCE_BYTES } from './block.js';
import type { StoredIds } from './codec.js';
import type { BucketSummary } from './manifest.js';

/**
 * The ids of a scanned bucket in the order they were written, left where they arrived. Undefined unless the
 * blocks are exactly what the summary describes. A scan may repeat a block.
 */
export async function collectBlocks(
  pages: AsyncIterable<readonly Buffer[]>,
  summary: BucketSummary,
): Promise<StoredIds | undefined> {
  const blocks = Array.from<Buffer | undefined>({ length: summary.blocks });
  let checksum = 0;

  for await (const page of pages) {
    for (const block of page) {
      if (block.length <= SEQUENCE_BYTES || block.length > BLOCK_BYTES) return undefined;
      const sequence = block.readUInt32LE(0);
      if (sequence >= blocks.length || blocks[sequence]?.equals(block) === false) return undefined;
      if (!blocks[sequence]) checksum = addToChecksum(checksum, block);
      blocks[sequence] = block;
    }
  }
  if (!blocks.every((block) => block !== undefined) || checksum !== summary.checksum) return undefined;

  const storedBytes = sum(blocks.map(({ length }) => length - SEQUENCE_BYTES));
  return storedBytes === summary.storedBytes
    ? { blocks, count: summary.ids, bytes: summary.bytes }
    : undefined;
}
