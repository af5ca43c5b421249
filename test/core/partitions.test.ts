import { expect, test } from 'vitest';
import { partitionsFor } from '../../lib/core/moves.js';

test.each([
  [0, 4, 1],
  [500_000, 4, 1],
  [1_200_000, 4, 3],
  [10_000_000, 4, 4],
  [10_000_001, 4, 8],
  [10_000_000, 40, 20],
  [40_000_000, 1, 16],
  [200_000_000, 300, 256],
])('%i ids at a concurrency of %i make %i partitions', (ids, concurrency, partitions) => {
  expect(partitionsFor(ids, concurrency)).toBe(partitions);
});
