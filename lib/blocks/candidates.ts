import type { PackedIds } from './diff.js';
import { Kernel, SLACK_BYTES } from './kernel.js';

/** As in kernel/sets.ts. */
const CELL_BYTES = 8;
const LIST_HEAD_BYTES = 8;
const OUT = 0;

/** An id is in a sample if its keyed hash, modulo `lots`, is below `kept`. */
export interface Sample {
  /** Of 16 bytes. */
  readonly key: Buffer;
  readonly lots: number;
  readonly kept: number;
}

/**
 * Distinct ids of one bucket, which are first added and then narrowed down. Other ids only pass through, so it holds
 * little more however many cohorts it is compared with.
 */
export class Candidates {
  readonly #kernel = new Kernel();
  #cellCount = 0;
  #end = 0;
  /** Those that are still in have come this far. */
  #round = 1;

  /** Starts afresh, with room for so many ids. */
  reset(most: number): void {
    this.#cellCount = 2 ** Math.ceil(Math.log2(most * 1.5 + 1));
    this.#end = this.#cellCount * CELL_BYTES;
    this.#round = 1;
    this.#kernel.reserve(this.#end).fill(0, 0, this.#end);
  }

  add(ids: PackedIds): void {
    this.#end = this.#kernel.functions.enlist(this.#end, this.#load(ids.parts), this.#cellCount);
  }

  /** Marks the candidates among these ids, for `keepMarked`. Gives how many were not marked before. */
  mark(ids: PackedIds): number {
    return this.#advance(ids, this.#round + 1);
  }

  keepMarked(): void {
    this.#round += 1;
  }

  drop(ids: PackedIds): void {
    this.#advance(ids, OUT);
  }

  keepSample({ key, lots, kept }: Sample): void {
    this.#load([key]);
    this.#kernel.functions.sample(this.#cellCount, this.#round, this.#end, lots, kept);
  }

  /** A copy of those that are still in. */
  list(): PackedIds {
    const [list, start] = [this.#end, this.#end + LIST_HEAD_BYTES];
    const memory = this.#kernel.reserve(start + list - this.#cellCount * CELL_BYTES + SLACK_BYTES);
    this.#kernel.functions.collect(this.#cellCount, this.#round, list);
    const packed = Buffer.from(memory.subarray(start, start + memory.readUInt32LE(list + 4)));
    return { parts: [packed], count: memory.readUInt32LE(list) };
  }

  #advance(ids: PackedIds, to: number): number {
    return this.#kernel.functions.advance(this.#end, this.#load(ids.parts), this.#cellCount, this.#round, to);
  }

  /** Copies bytes in after the candidates, and gives where they end. */
  #load(parts: readonly Buffer[]): number {
    const memory = this.#kernel.reserve(
      parts.reduce((end, part) => end + part.length, this.#end + SLACK_BYTES),
    );
    return parts.reduce((at, part) => at + part.copy(memory, at), this.#end);
  }
}
