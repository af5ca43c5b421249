import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { idProblem } from '../../lib/blocks/id.js';
import { exportText } from '../../lib/sources/export-text.js';
import { numbered, readContent } from './support.js';

function exported(batches: string[][]) {
  async function* buckets() {
    for (const batch of batches) yield batch.map((id) => Buffer.from(id));
  }
  return buffer(exportText(buckets()));
}

// biome-ignore format: a list of awkward ids reads better packed
const AWKWARD = [
  'user_id', 'id', 'ID', 'User ID', '"user_id"', 'email', 'my_id', '\\N', '\\\\N', 'NULL', 'null', 'a,b', ',', ';', 'a|b',
  '"', '""', '"a"', 'say "hi"', ' ', ' a', 'a ', '\u00a0', '\u2028', '\ufeff', '\ufeffa', '1.2E+15', '9,06E+17', '{', '[',
  '{"id":1}', '["a"]', '[1]', '{}', 'PAR1', 'PK', '(µ/ý', 'P*M', '<html>', 'sep=;', '# title', 'A title',
  'User IDs', 'a|id', 'id;a', ',"', '|"', '-1.2E15', 'é'.repeat(512),
  '1001.0', '#N/A', 'None', "'7", '<a>', 'COPY 3', 'Total', 'login', 'ann', 'String', 'exact_id', 'a: b', 'shop.co.id', '0',
];

const oddId = fc
  .oneof(
    fc.constantFrom(...AWKWARD),
    fc.tuple(fc.constantFrom(...AWKWARD), fc.constantFrom(...AWKWARD)).map((pair) => pair.join('')),
    fc.string({ unit: fc.constantFrom(...'id_ "\',;|\\N{}[]1.E+'.split('')), maxLength: 5 }),
    fc.string({ unit: 'binary' }),
  )
  .filter((id) => !idProblem(Buffer.from(id), 0, Buffer.byteLength(id)));

test('an ordinary cohort is plain ids, one a line', async () => {
  const ids = ['007', 'ann+x@example.com', 'José', '3f2504e0-4f89'];
  expect(String(await exported([ids.slice(0, 1), [], ids.slice(1)]))).toBe(`${ids.join('\n')}\n`);
  expect(await exported([])).toHaveLength(0);
});

test.each(AWKWARD)('%j loads back on its own', async (id) => {
  expect((await readContent(await exported([[id]]))).ids).toEqual([id]);
});

test('any cohort loads back exactly', async () => {
  // The ordinary ids put the odd ones on either side of the rows by which a shape is told.
  const ordinary = fc.oneof(fc.constant(0), fc.integer({ min: 1, max: 3 }), fc.integer({ min: 45, max: 55 }));
  const name = fc.constantFrom('ids', 'ids.txt', 'ids.csv');
  await fc.assert(
    fc.asyncProperty(ordinary, fc.uniqueArray(oddId), fc.nat(60), name, async (count, odd, cut, file) => {
      const ids = [...numbered(count), ...odd];
      const text = await exported([ids.slice(0, cut), ids.slice(cut)]);
      expect(await readContent(text, {}, file)).toMatchObject({ ids, emptyRows: 0 });
    }),
    { seed: 20_260_501, numRuns: 1500 },
  );
});
