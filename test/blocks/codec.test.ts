import fc from 'fast-check';
import { expect, test } from 'vitest';
import { asStored, decodeIds, headerOf } from '../../lib/blocks/codec.js';
import { diffStored, forEachId } from '../../lib/blocks/diff.js';
import { BUCKETS } from '../../lib/blocks/hash.js';
import { decodeManifest, digestOf, encodeManifest, totalOf } from '../../lib/blocks/manifest.js';
import { Packer } from '../../lib/blocks/packer.js';
import { packIds } from '../../lib/blocks/revise.js';

/** All buckets as one, as a diff does not care which bucket an id is in. */
function store(ids: readonly string[]) {
  const blocks: Buffer[] = [];
  const packer = new Packer((_, block) => blocks.push(block));
  const [packed] = packIds(ids).parts;
  packer.addPacked(packed);
  return { blocks, count: ids.length, bytes: packed.length, manifest: packer.finish() };
}

function textsOf(stored) {
  const texts: string[] = [];
  forEachId(decodeIds(stored), (bytes, start, end) => texts.push(bytes.toString('utf8', start, end)));
  return texts.sort();
}

const digits = (alphabet: string) =>
  fc.string({ unit: fc.constantFrom(...alphabet.split('')), minLength: 1, maxLength: 70, size: 'max' });
const form = fc.oneof(
  digits('0123456789abcdef'),
  digits('0123456789ABCDEF'),
  digits('0001'),
  // The neighbours of the digits in ASCII.
  digits('09afAF/:`g@G'),
  fc.uuid(),
  fc.uuid().map((uuid) => uuid.toUpperCase()),
  fc
    .tuple(fc.uuid(), fc.nat(35), fc.constantFrom('-', '0', 'a', 'A', 'g'))
    .map(([id, at, by]) => id.slice(0, at) + by + id.slice(at + 1)),
  fc.constantFrom(
    '0',
    '00',
    '7',
    '07',
    '70',
    '007',
    'a',
    'A',
    'a0',
    '00000000-0000-0000-0000-000000000000',
    'x'.repeat(200),
  ),
);
const prefix = fc.constantFrom('', 'u_', 'U_', 'user-', 'é:', 'p'.repeat(16), 'p'.repeat(32), 'p'.repeat(33));
/** Most ids have the version's own prefix, and some are only that. */
const version = prefix.chain((usual) =>
  fc.array(
    fc.oneof(
      { arbitrary: form.map((rest) => usual + rest), weight: 8 },
      fc.tuple(prefix, form).map((parts) => parts.join('')),
      fc.constant(usual || '-'),
    ),
    { maxLength: 60, size: 'max' },
  ),
);

test('every id comes back as it was given', () => {
  let coded = 0;
  fc.assert(
    fc.property(version, (ids) => {
      const stored = store(ids);
      expect(textsOf(stored)).toEqual(ids.toSorted());
      expect(decodeManifest(encodeManifest(stored.manifest))).toEqual(stored.manifest);
      if (stored.blocks.some((block) => headerOf(block).length > 0)) coded++;
    }),
    { seed: 3, numRuns: 200 },
  );
  expect(coded).toBeGreaterThan(100);
});

test('a diff is exact between blocks of one form, of two, and of an earlier release', () => {
  const headers = new Set<boolean>();
  fc.assert(
    fc.property(version, version, fc.nat(60), fc.boolean(), (from, other, kept, isOld) => {
      const to = [...from.slice(0, kept), ...other];
      const [old, current] = [isOld ? asStored(packIds(from)) : store(from), store(to)];
      const { before, added, removed } = diffStored(old, current);
      expect(before).toBe(new Set(from).size);
      expect(added.toTexts().sort()).toEqual([...new Set(to)].filter((id) => !from.includes(id)).sort());
      expect(removed.toTexts().sort()).toEqual([...new Set(from)].filter((id) => !to.includes(id)).sort());
      if (old.blocks[0] && current.blocks[0])
        headers.add(headerOf(old.blocks[0]).equals(headerOf(current.blocks[0])));
    }),
    { seed: 3, numRuns: 200 },
  );
  expect(headers.size).toBe(2);
});

test.each([
  ['a UUID', (n: number) => `0b5e7c1a-52f4-4c0e-9a37-${n.toString(16).padStart(12, 'f')}`, 17],
  ['a UUID in capitals', (n: number) => `0B5E7C1A-52F4-4C0E-9A37-${String(n).padStart(12, 'F')}`, 17],
  ['a prefix and 16 hex digits', (n: number) => `u_${n.toString(16).padStart(16, '0')}`, 9],
  ['nine decimal digits', (n: number) => String(100_000_000 + n), 6],
  ['an address', (n: number) => `${100_000 + n}@example.de`, 18],
])('%s takes its stated bytes', (_form, idOf, bytes) => {
  const { manifest, blocks } = store(Array.from({ length: 5000 }, (_, n) => idOf(n)));
  expect(totalOf(manifest, 'storedBytes')).toBe(5000 * bytes + blocks.length * headerOf(blocks[0]).length);
});

test('the format of a coded block must not change', () => {
  const hexOf = (id: string) => store([id]).blocks[0].toString('hex');
  expect(hexOf('u_00f')).toBe('00000000ff02755fc200f0');
  expect(hexOf('A1')).toBe('00000000ff00a1a1');
  expect(hexOf('01234567-89ab-cdef-0123-456789abcdef')).toBe(
    '00000000ff00900123456789abcdef0123456789abcdef',
  );
});

test('ids give the same full blocks one at a time as in runs that end anywhere', () => {
  const ids = Array.from({ length: 60_000 }, (_, n) => (n % 5 ? `u_${n % 7}` : `${n}-`.padEnd(n % 300, 'x')));
  const blocks: Buffer[] = [];
  const packer = new Packer((_, block) => blocks.push(block));
  forEachId(packIds(ids), (bytes, start, end) => packer.add(bytes, start, end));
  const manifest = packer.finish();

  const inRuns = store(ids);
  expect(inRuns.manifest).toEqual(manifest);
  expect(digestOf(inRuns.manifest)).toBe(digestOf(manifest));
  expect(blocks.length).toBeGreaterThan(BUCKETS.length);
  expect(textsOf(inRuns)).toEqual(ids.toSorted());
});
