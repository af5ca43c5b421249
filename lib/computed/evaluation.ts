// Working out a formula. All cohorts put an id in the same bucket, so it is done one bucket at a time.

import { createHash } from 'node:crypto';
import { decodeLabels, encodeLabels } from '../blocks/bucket-lists.js';
import { Candidates, type Sample } from '../blocks/candidates.js';
import type { PackedIds } from '../blocks/diff.js';
import { BUCKETS } from '../blocks/hash.js';
import { sum } from '../contract/figures.js';
import { type Formula, inputsOf } from '../contract/formula.js';
import { type CohortRecord, heldBy } from '../core/record.js';
import type { Held } from '../core/version.js';
import type { Store } from '../store/store.js';
import { type Ancestry, markOf } from './ancestry.js';
import { followedOperand, liveOperand, type Operand } from './operand.js';
import { COMPUTED } from './rules.js';

const LOTS_A_PERCENT = 100;

/** A formula over its inputs as they stood when their records were read. */
export class Evaluation implements Operand {
  /** What a version that is made from it holds. */
  readonly held: Held;
  /** Stands for the inputs' ids in each bucket that can have members. */
  readonly sums = new Map<number, string>();
  readonly #cohort: string;
  readonly #formula: Formula;
  readonly #operands: ReadonlyMap<string, Operand>;

  /** The formula must have no obstacle. */
  constructor(dependant: CohortRecord, formula: Formula, ancestry: Ancestry) {
    this.#cohort = dependant.cohort;
    this.#formula = formula;
    this.#operands = new Map(
      inputsOf(formula).map((input) => [input, operandFor(input, dependant.cohort, ancestry)]),
    );
    for (const bucket of BUCKETS.filter((each) => this.countIn(each) > 0)) {
      const marks = [...this.#operands.values()].map((operand) => operand.markIn(bucket));
      this.sums.set(bucket, markOf(dependant, formula, marks));
    }
    this.held = { revision: ancestry.revisionOf(dependant, formula), sums: encodeLabels(this.sums) };
  }

  /** The buckets that may differ from those of a version which holds this. */
  changedSince({ sums }: Held): number[] {
    const applied = decodeLabels(sums);
    return BUCKETS.filter((bucket) => sums === undefined || applied.get(bucket) !== this.sums.get(bucket));
  }

  countIn(bucket: number): number {
    return this.#countOf(this.#startIn(bucket), bucket);
  }

  markIn(bucket: number): string | undefined {
    return this.sums.get(bucket);
  }

  /** The members in each of these buckets in turn. */
  async *read(store: Store, buckets: readonly number[]): AsyncGenerator<PackedIds, void> {
    const { allOf = [], anyOf = [], noneOf = [], percent } = this.#formula;
    const readers = [...this.#operands].map(([input, operand]) => ({
      input,
      reader: operand.read(store, buckets),
    }));
    const candidates = new Candidates();
    const sample = percent === undefined ? undefined : sampleOf(this.#cohort, percent);
    for (const bucket of buckets) {
      const read = await Promise.all(
        readers.map(async ({ input, reader }) => [input, (await reader.next()).value!] as const),
      );
      const ids = new Map(read);
      const start = this.#startIn(bucket);
      candidates.reset(sum(start.map((input) => ids.get(input)!.count)));
      for (const input of start) candidates.add(ids.get(input)!);
      for (const group of [...allOf.map((input) => [input]), anyOf]) {
        if (group.length === 0 || start.every((input) => group.includes(input))) continue;
        for (const input of group) candidates.mark(ids.get(input)!);
        candidates.keepMarked();
      }
      for (const input of noneOf) candidates.drop(ids.get(input)!);
      if (sample) candidates.keepSample(sample);
      yield candidates.list();
    }
  }

  /** The smallest inputs that between them have every member. */
  #startIn(bucket: number): readonly string[] {
    const { allOf = [], anyOf } = this.#formula;
    const choices = [...allOf.map((input) => [input]), ...(anyOf ? [anyOf] : [])];
    return choices.toSorted((a, b) => this.#countOf(a, bucket) - this.#countOf(b, bucket))[0]!;
  }

  #countOf(inputs: readonly string[], bucket: number): number {
    return sum(inputs.map((input) => this.#operands.get(input)!.countIn(bucket)));
  }
}

/** A computed input that has yet to follow is worked out here too (rule 23). */
function operandFor(input: string, dependant: string, ancestry: Ancestry): Operand {
  const record = ancestry.record(input)!;
  const live = liveOperand(record, dependant);
  const lag = ancestry.lagOf(input);
  if (!lag) return live;
  const formula = new Evaluation(record, lag.formula, ancestry);
  const outdated = new Set(formula.changedSince(heldBy(record, record.live, COMPUTED)));
  return followedOperand(record, { live, formula, outdated });
}

/** docs/computed.md promises exactly this. */
export function sampleOf(cohort: string, percent: number): Sample {
  return {
    key: createHash('sha256').update(cohort).digest().subarray(0, 16),
    lots: 100 * LOTS_A_PERCENT,
    kept: Math.round(percent * LOTS_A_PERCENT),
  };
}
