import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Candidates } from '../../lib/blocks/candidates.js';
import { distinctIds } from '../../lib/blocks/diff.js';
import { membersOf, packIds, reviseBucket } from '../../lib/blocks/revise.js';
import { sampleOf } from '../../lib/computed/evaluation.js';
import { configSchema } from '../../lib/config/schema.js';
import { formulaSchema } from '../../lib/contract/formula.js';
import { parseInput } from '../../lib/contract/parse.js';
import { ids, sorted } from '../support/site.js';

const id = fc.oneof(
  fc.stringMatching(/^[ab]{1,4}$/),
  fc
    .tuple(fc.constantFrom(7, 15, 127, 300), fc.constantFrom('a', 'b', 'é'))
    .map(([n, end]) => 'x'.repeat(n) + end),
);
const list = fc.array(id, { maxLength: 40, size: 'max' });
const textsOf = (packed) => distinctIds(packed).toTexts().sort();

function sampled(cohort, percent, members) {
  const candidates = new Candidates();
  candidates.reset(members.length);
  candidates.add(packIds(members));
  candidates.keepSample(sampleOf(cohort, percent));
  return textsOf(candidates.list());
}

test('candidates are narrowed down as sets are, whatever is repeated', () => {
  const candidates = new Candidates();
  fc.assert(
    fc.property(list, list, list, list, list, (a, b, c, d, e) => {
      candidates.reset(a.length + b.length);
      for (const each of [a, b]) candidates.add(packIds(each));
      expect(candidates.mark(packIds(c))).toBe(sorted([...a, ...b]).filter((x) => c.includes(x)).length);
      candidates.mark(packIds(d));
      candidates.keepMarked();
      candidates.drop(packIds(e));
      const expected = sorted([...a, ...b]).filter((x) => [...c, ...d].includes(x) && !e.includes(x));
      expect(candidates.list().count).toBe(expected.length);
      expect(textsOf(candidates.list())).toEqual(expected);
    }),
  );
});

test("a bucket's new content keeps its pins, and says what has changed", () => {
  const pinned = fc.array(fc.tuple(id, fc.boolean()), { maxLength: 4 }).map((pins) => new Map(pins));
  const stateOf = (content, pins) => {
    const members = sorted([...content, ...pins.keys()]).filter((x) => pins.get(x) ?? true);
    const overrides = sorted(pins.keys()).filter((x) => pins.get(x) !== content.includes(x));
    return { members, overrides, surplus: members.length - sorted(content).length };
  };
  const few = fc.uniqueArray(fc.constantFrom('a', 'b', 'aa'));
  fc.assert(
    fc.property(few, pinned, few, pinned, (oldContent, oldPins, content, pins) => {
      const [before, after] = [stateOf(oldContent, oldPins), stateOf(content, pins)];
      const stored = { members: packIds(before.members), overrides: packIds(before.overrides) };
      const revised = reviseBucket(stored, [{ pins }, { content: packIds(content) }]);
      expect(textsOf(membersOf(revised))).toEqual(after.members);
      expect(revised.overrides.sort()).toEqual(after.overrides);
      expect(revised).toMatchObject({
        sizeGain: after.members.length - before.members.length,
        surplusGain: after.surplus - before.surplus,
        changesContent: sorted(oldContent).join() !== sorted(content).join(),
        changesBucket: JSON.stringify(before) !== JSON.stringify(after),
      });
    }),
    { numRuns: 500 },
  );
});

// The lots are from OpenSSL's SipHash, by the command in docs/computed.md.
test.each([
  ['user-1', 8645],
  ['user-2', 1641],
  ['user-8', 464],
  ['ann@example.com', 6271],
  ['12345678', 4516],
  ['ü', 5688],
  ['x'.repeat(200), 5383],
])('the sample of "promo" takes id %# from just above its lot', (member, lot) => {
  expect(sampled('promo', lot / 100, [member])).toEqual([]);
  expect(sampled('promo', (lot + 1) / 100, [member])).toEqual([member]);
});

test("a larger sample only adds members, and two cohorts' samples are independent", () => {
  const all = ids(0, 20_000);
  const [tenth, half, other] = [sampled('a', 10, all), new Set(sampled('a', 50, all)), sampled('b', 10, all)];
  expect(Math.abs(tenth.length - 2000)).toBeLessThan(170);
  expect(tenth.filter((member) => !half.has(member))).toEqual([]);
  expect(Math.abs(other.filter((member) => half.has(member)).length - 1000)).toBeLessThan(125);
  expect([0, 100].map((percent) => sampled('a', percent, all).length)).toEqual([0, 20_000]);
});

test.each([
  [{ noneOf: ['a'] }, /needs allOf or anyOf/],
  [{ percent: 5 }, /needs allOf or anyOf/],
  [{ allOf: ['a'], noneOf: [] }, /noneOf: must name a cohort/],
  [{ allOf: 'a' }, /allOf: must be a list/],
  [{ allOf: ['a'], noneof: ['b'] }, /noneof/],
  [{ allOf: ['a'], location: 'a.csv' }, /location/],
  [{ allOf: ['a'], percent: 0.001 }, /percent: must be a number from 0 to 100/],
  [{ allOf: ['a'], percent: 101 }, /percent: must be/],
  [{ anyOf: ids(0, 33) }, /at most 32/],
])('%j is refused, also in a config', (source, message) => {
  expect(() => parseInput(formulaSchema, source, 'It')).toThrow(message);
  expect(() => parseInput(configSchema, { cohorts: [{ id: 'c', source }] }, 'It')).toThrow(message);
});

test('a config with a cycle is refused', () => {
  const cohorts = [
    { id: 'a', source: { allOf: ['b'] } },
    { id: 'b', source: { allOf: ['x'], noneOf: ['a'] } },
  ];
  expect(() => parseInput(configSchema, { cohorts }, 'It')).toThrow(/it uses "b", which uses "a"/);
});
