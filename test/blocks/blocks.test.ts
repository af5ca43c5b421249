import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BLOCK_BYTES, packedLength, writeLength } from '../../lib/blocks/block.js';
import { decodeIds } from '../../lib/blocks/codec.js';
import { diffIds, diffStored } from '../../lib/blocks/diff.js';
import { BUCKETS, hashId, lastBucket, lastHash, viewOf } from '../../lib/blocks/hash.js';
import { idProblem } from '../../lib/blocks/id.js';
import { type BucketSummary, decodeManifest, digestOf, encodeManifest } from '../../lib/blocks/manifest.js';
import { Packer } from '../../lib/blocks/packer.js';
import { collectBlocks } from '../../lib/blocks/scanned-blocks.js';
import { ids, sorted } from '../support/site.js';

async function joinBlocks(scanned: readonly Buffer[], summary: BucketSummary) {
  const collected = await collectBlocks(Readable.from([scanned]), summary);
  return collected && Buffer.concat(decodeIds(collected).parts);
}

function pack(members: readonly string[]) {
  const blocks = BUCKETS.map((): Buffer[] => []);
  const packer = new Packer((bucket, block) => blocks[bucket]!.push(block));
  for (const id of members) {
    const padded = Buffer.from(`<${id}>`);
    packer.add(padded, 1, padded.length - 1);
  }
  const manifest = packer.finish();
  const read = (bucket: number) => ({
    blocks: blocks[bucket]!,
    bytes: manifest[bucket]!.bytes,
    count: manifest[bucket]!.ids,
  });
  return { blocks, manifest, read };
}

/** ASCII ids, packed together whichever buckets they belong in. */
function oneBucket(members: readonly string[]) {
  const parts = members.map((id) => {
    const part = Buffer.alloc(packedLength(id.length));
    part.write(id, writeLength(part, 0, id.length));
    return part;
  });
  return { parts, count: members.length };
}

function hashOf(id: string) {
  const bytes = Buffer.from(id);
  hashId(viewOf(bytes), 0, bytes.length);
  return { bucket: lastBucket(), high: lastHash[0], low: lastHash[1] };
}

function diffAll(from: readonly string[], to: readonly string[]) {
  const [old, current] = [pack(from), pack(to)];
  const diffs = BUCKETS.map((bucket) => diffStored(old.read(bucket), current.read(bucket)));
  return {
    before: diffs.reduce((total, { before }) => total + before, 0),
    added: diffs.flatMap(({ added }) => added.toBuffers().map(String)).sort(),
    removed: diffs.flatMap(({ removed }) => removed.toBuffers().map(String)).sort(),
  };
}

describe('the hash', () => {
  test('is part of the stored format, and must not change', () => {
    const { manifest } = pack(['a', 'abc', 'abcd', 'user-1234567', 'José 😀', 'x'.repeat(200)]);
    expect(digestOf(manifest)).toBe('1194d339d148f091');
    const [stored, { manifest: coded }] = [
      decodeManifest('fwEAAAAEAAAAV+jyvQEAAAC8nKt/cB45IQ=='),
      pack(['abc']),
    ];
    expect(stored[0x7f]).toMatchObject({ blocks: 1, bytes: 4, storedBytes: 4, ids: 1 });
    expect(digestOf(coded)).toBe(digestOf(stored));
  });

  test('is the same in the packer, for ids of every length', () => {
    const members = Array.from({ length: 1024 }, (_, n) => `${n}é`.repeat(400).slice(0, n + 1)).filter(
      (id) => Buffer.byteLength(id) <= 1024,
    );
    members.push(...Array.from({ length: 1024 }, (_, n) => `${n}-`.repeat(512).slice(0, n + 1)));
    const expected = BUCKETS.map(() => ({ ids: 0, hashHigh: 0, hashLow: 0 }));
    for (const { bucket, high, low } of members.map(hashOf)) {
      const { ids, hashHigh, hashLow } = expected[bucket];
      expected[bucket] = { ids: ids + 1, hashHigh: (hashHigh + high) >>> 0, hashLow: (hashLow + low) >>> 0 };
    }
    expect(pack(members).manifest).toMatchObject(expected);
  });

  test.each([
    ['counters', (n: number) => String(n)],
    ['a shared suffix', (n: number) => `${n}@example.com`],
    ['a shared prefix', (n: number) => `0000000000000000000000-${n * 256}`],
  ])('spreads %s evenly over the buckets', (_kind, idOf) => {
    const { manifest } = pack(Array.from({ length: 256 * 400 }, (_, n) => idOf(n)));
    const chiSquared = manifest.reduce((total, summary) => total + (summary.ids - 400) ** 2 / 400, 0);
    // 255 degrees of freedom: a uniform hash passes 350 about once in 10,000 times.
    expect(chiSquared).toBeLessThan(350);
  });
});

describe('the digest', () => {
  const digest = (members: readonly string[]) => digestOf(pack(members).manifest);

  test('is blind to order', () => {
    expect(digest(ids(0, 999).reverse())).toBe(digest(ids(0, 999)));
  });

  test('does not let repeats cancel', () => {
    const twin = ids(1001, 5000).find((id) => hashOf(id).bucket === hashOf('user-1000').bucket)!;
    expect(digest(['user-1000', 'user-1000'])).not.toBe(digest([twin, twin]));
  });
});

describe('a scanned bucket', () => {
  const { blocks, manifest } = pack(Array.from({ length: 5000 }, () => 'the-same-it'));
  const { bucket } = hashOf('the-same-it');
  const [whole, summary] = [blocks[bucket]!, decodeManifest(encodeManifest(manifest))[bucket]!];
  const altered = Buffer.from(whole[1]!).fill('x', 20, 21);

  test('is accepted in any order and with blocks repeated', async () => {
    expect(whole).toHaveLength(4);
    expect(Math.max(...whole.map(({ length }) => length))).toBeLessThanOrEqual(BLOCK_BYTES);
    expect(String(await joinBlocks([...whole.toReversed(), whole[2]!], summary))).toBe(
      '\x0bthe-same-it'.repeat(5000),
    );
  });

  test.each([
    ['a block missing', whole.slice(1)],
    ['a block missing and another repeated', whole.with(0, whole[1]!)],
    ['a changed byte', whole.with(1, altered)],
    ['two blocks of one number', [...whole, altered]],
    ['a block numbered past the end', [...whole, Buffer.from('\x09\0\0\0\x01x')]],
    ['a foreign element', [...whole, Buffer.from('x')]],
  ])('is refused with %s', async (_fault, scanned) => {
    expect(await joinBlocks(scanned, summary)).toBeUndefined();
  });
});

describe('a diff', () => {
  test('agrees with plain sets', () => {
    const id = fc.oneof(
      fc.constantFrom(...ids(0, 30)),
      fc.string({ unit: 'grapheme', minLength: 1, maxLength: 60 }),
    );
    const version = fc.array(id, { maxLength: 300, size: 'max' });
    fc.assert(
      fc.property(version, version, version, (shared, onlyOld, onlyNew) => {
        const [from, to] = [
          [...shared, ...onlyOld],
          [...onlyNew, ...shared],
        ];
        expect(diffAll(from, to)).toEqual({
          before: new Set(from).size,
          added: sorted(to.filter((member) => !from.includes(member))),
          removed: sorted(from.filter((member) => !to.includes(member))),
        });
      }),
      { seed: 7, numRuns: 30 },
    );
  });

  test('agrees with plain sets on near twins of every length, in stored order', () => {
    const id = fc
      .tuple(
        fc.constantFrom(0, 0, 0, 1, 3, 6, 126, 255),
        fc.string({ unit: fc.constantFrom('a', 'b'), maxLength: 3 }),
        fc.boolean(),
      )
      .map(([padding, text, inFront]) => (inFront ? text + 'a'.repeat(padding) : 'a'.repeat(padding) + text));
    const version = fc.array(id, { maxLength: 60, size: 'max' });
    fc.assert(
      fc.property(version, version, version, (shared, onlyOld, onlyNew) => {
        const [from, to] = [onlyOld.concat(shared), shared.concat(onlyNew)];
        const { before, added, removed } = diffIds(oneBucket(from), oneBucket(to));
        expect(before).toBe(new Set(from).size);
        expect(added.toBuffers().map(String)).toEqual(
          [...new Set(to)].filter((member) => !from.includes(member)),
        );
        expect(removed.toBuffers().map(String)).toEqual(
          [...new Set(from)].filter((member) => !to.includes(member)),
        );
      }),
      { seed: 7, numRuns: 500 },
    );
  });

  // A cell of so large a bucket has few bits left for the hash, so hundreds of ids get as far as a comparison.
  test.each([
    ['start', (n: number) => String(n).padEnd(130, '-')],
    ['end', (n: number) => String(n).padStart(130, '-')],
  ])('tells apart ids that share a cell and differ at their %s', (_where, idOf) => {
    const [from, to] = [0, 100_000].map((first) =>
      oneBucket(Array.from({ length: 101_000 }, (_, n) => idOf(first + n))),
    );
    expect(diffIds(from, to)).toMatchObject({
      before: 101_000,
      added: { length: 100_000 },
      removed: { length: 100_000 },
    });
  });

  test('gives lists that outlast the next diff', () => {
    const { added, removed } = diffIds(oneBucket(['a', 'b']), oneBucket(['b', 'c']));
    diffIds(oneBucket(ids(0, 100_000)), oneBucket(['x']));
    expect([added, removed].map((list) => list.toBuffers().map(String))).toEqual([['c'], ['a']]);
  });
});

test('a bucket past its cap is refused', () => {
  const packer = new Packer(() => {});
  const id = Buffer.alloc(1024, 'x');
  expect(() => {
    for (let count = 0; count < 40_000; count++) packer.add(id, 0, id.length);
  }).toThrow(/passed its limit.*repeated/);
});

test.each([
  ['José 😀', undefined],
  ['x'.repeat(1024), undefined],
  ['x'.repeat(1025), 'is 1025 bytes long, and the limit is 1024'],
  ['', 'is empty'],
  ['a\tb', 'contains the control character U+0009'],
  ['a\u007f', 'contains the control character U+007F'],
  ['é\u0085', 'contains the control character U+0085'],
  [Buffer.from([0x61, 0xe9]), 'is not valid UTF-8'],
])('id check %#', (id, problem) => {
  const bytes = Buffer.from(id);
  expect(idProblem(bytes, 0, bytes.length)).toBe(problem);
});
