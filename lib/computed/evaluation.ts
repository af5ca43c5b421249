// Working out a formula. All cohorts put an id in the same bucket, so it is done one bucket at a time.

import { createHash } from 'node:crypto';
import { encodeLabels } from '../blocks/bucket-lists.js';
import { Candidates, type Sample } from '../blocks/candidates.js';
import type { PackedIds } from '../blocks/diff.js';
import { BUCKETS } from '../blocks/hash.js';
import { quoted } from '../contract/errors.js';
import { sum } from '../contract/figures.js';
import { type Formula, inputsOf } from '../contract/formula.js';
import type { CohortRecord } from '../core/record.js';
import { Replan } from '../core/replan.js';
import type { Held } from '../core/version.js';
import { liveVersionOf, type PublishedVersion, readLasting } from '../history/members.js';
import { DamagedVersion } from '../store/buckets.js';
import { readRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { type Ancestry, markOf, Obstacle } from './ancestry.js';

const LOTS_A_PERCENT = 100;

/** A formula over the versions of its inputs that were live when their records were read. */
export class Evaluation {
  /** What a version that is made from it holds. */
  readonly held: Held;
  /** Stands for the inputs' ids in each bucket that can have members. */
  readonly sums = new Map<number, string>();
  readonly #cohort: string;
  readonly #formula: Formula;
  readonly #versions: ReadonlyMap<string, PublishedVersion>;

  /** The formula must have no obstacle. */
  constructor(dependant: CohortRecord, formula: Formula, ancestry: Ancestry) {
    this.#cohort = dependant.cohort;
    this.#formula = formula;
    this.#versions = new Map(
      inputsOf(formula).map((input) => [input, liveVersionOf(ancestry.record(input)!)]),
    );
    for (const bucket of BUCKETS.filter((each) => this.#countOf(this.#startIn(each), each) > 0)) {
      const summaries = [...this.#versions.values()].map(({ manifest }) => manifest[bucket]!);
      const inputs = summaries.map(({ ids, bytes, hashHigh, hashLow }) => [ids, bytes, hashHigh, hashLow]);
      this.sums.set(bucket, markOf(dependant, formula, inputs));
    }
    this.held = { revision: ancestry.revisionOf(dependant, formula), sums: encodeLabels(this.sums) };
  }

  /** The members in each of these buckets in turn. */
  async *read(store: Store, buckets: readonly number[]): AsyncGenerator<PackedIds, void> {
    const { allOf = [], anyOf = [], noneOf = [], percent } = this.#formula;
    const readers = [...this.#versions].map(([input, version]) => ({
      input,
      reader: this.#readInput(store, version, buckets),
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
    return sum(inputs.map((input) => this.#versions.get(input)!.manifest[bucket]!.ids));
  }

  async *#readInput(
    store: Store,
    version: PublishedVersion,
    buckets: readonly number[],
  ): AsyncGenerator<PackedIds, void> {
    try {
      for await (const [, ids] of readLasting(store, version, buckets)) yield ids;
    } catch (error) {
      if (!(error instanceof DamagedVersion)) throw error;
      if ((await readRecord(store, version.cohort)).record?.live !== version.version) throw new Replan();
      throw new Obstacle(
        `Cohort ${quoted(this.#cohort)} cannot be computed, as its input ${quoted(version.cohort)} has lost part ` +
          'of its live version. Sync that input.',
        'broken',
      );
    }
  }
}

/** docs/computed.md promises exactly this. */
export function sampleOf(cohort: string, percent: number): Sample {
  return {
    key: createHash('sha256').update(cohort).digest().subarray(0, 16),
    lots: 100 * LOTS_A_PERCENT,
    kept: Math.round(percent * LOTS_A_PERCENT),
  };
}
