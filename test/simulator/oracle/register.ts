import { EVERYONE, type People } from '../people.js';
import { anyOf, type Bounds, doubting, exactly } from './bounds.js';

/** When an operation ran, in the oracle's ticks. */
export interface Span {
  readonly start: number;
  /** Infinite while it runs. */
  readonly end: number;
  /** It has surely taken effect. Any other may have, in whole or in part. */
  readonly succeeded: boolean;
}

export const BEFORE_ALL: Span = { start: 0, end: 0, succeeded: true };

interface Write {
  readonly span: Span;
  readonly people: People;
  readonly isBrief?: boolean;
  value: Bounds;
}

/** A yes or a no for each person. A write may still show until one that began after it has succeeded. */
export class Register {
  #writes: Write[] = [];
  /** All that was asked for, whatever has been seen since. */
  readonly #history: Write[];
  #everSet: People = 0;

  constructor(value = exactly(0)) {
    this.reset(value);
    this.#history = [...this.#writes];
  }

  reset(value: Bounds): void {
    this.#writes = [{ span: BEFORE_ALL, people: EVERYONE, value }];
  }

  /** Of `people`, those in `yes` get a yes and the others a no. A brief yes may become a no at any moment. */
  write(span: Span, people: People, yes: People, isBrief = false): void {
    const write = { span, people, isBrief, value: doubting(exactly(yes), isBrief ? yes : 0) };
    this.#writes.push(write);
    this.#history.push(write);
    this.#everSet |= people & yes;
  }

  read(): Bounds {
    return anyOf(
      this.#writes.map(({ span, people, value }) => {
        const showing = this.#writes
          .filter((later) => later.span.succeeded && span.end < later.span.start)
          .reduce((left, later) => left & ~later.people, people);
        return { must: value.must | (EVERYONE & ~showing), may: value.may & showing };
      }),
    );
  }

  /** Every brief yes so far is a no from now on, whatever is lost later. */
  endBrief(): void {
    for (const write of this.#history) if (write.isBrief) write.value = exactly(0);
  }

  /** A write that was seen, and never answered for, is in doubt again. */
  forgetSeen(): void {
    this.#writes = [...this.#history];
  }

  /** Any yes so far for these people may have become a no. */
  doubtYes(people: People): void {
    for (const write of [...this.#writes, ...this.#history]) write.value = doubting(write.value, people);
  }

  /** Any no so far may have become a yes again, for those who ever had one. */
  doubtNo(): void {
    for (const write of [...this.#writes, ...this.#history])
      write.value = { ...write.value, may: write.value.may | this.#everSet };
  }
}
