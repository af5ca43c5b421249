import type { Fault, Step } from './schedule.js';
import { isWrite, type Words, writesIndex } from './wire.js';

/** One run of the product's client, which faults strike as they would a process of its own. */
export class Process {
  /** Resolves when the next step may start beside this one. */
  readonly gaveWay: Promise<void>;
  readonly killed: Promise<void>;
  isKilled = false;
  /** On the monotonic clock. */
  stalledUntil = 0;
  /** The state of the state machine that it entered last. */
  state = '';
  /** Is called when a request starts, which fixes its place in the order of requests. */
  onRequest: (() => void) | undefined;
  /** Runs its request's state machine again, from the steps that had not succeeded. */
  redrive: (() => Promise<unknown>) | undefined;
  /** The vaults that it has seen in step with Redis, as their keeper. */
  readonly watched = new Set<string>();
  readonly #step: Pick<Step, 'faults' | 'overlap'>;
  /** How many it has sent of each kind that a fault can count. */
  readonly #writes = new Map<string, number>();
  #giveWay!: () => void;
  #die!: () => void;

  constructor(step: Pick<Step, 'faults' | 'overlap'> = {}) {
    this.#step = step;
    this.gaveWay = new Promise((resolve) => (this.#giveWay = resolve));
    this.killed = new Promise((resolve) => (this.#die = resolve));
  }

  get isStalled(): boolean {
    return performance.now() < this.stalledUntil;
  }

  /** Counts commands that are sent together, and gives the faults that strike them. */
  send(commands: readonly Words[]): Fault[] {
    const { overlap = Number.POSITIVE_INFINITY } = this.#step;
    if ((this.#writes.get('all') ?? 0) >= overlap) this.#giveWay();
    if (!commands.some(isWrite)) return [];
    return this.count(['all', this.state, ...(commands.some(writesIndex) ? ['index'] : [])]);
  }

  /** Counts one write that is of these kinds, and gives the faults that strike it. */
  count(kinds: readonly string[]): Fault[] {
    const { faults = [] } = this.#step;
    for (const kind of kinds) this.#writes.set(kind, (this.#writes.get(kind) ?? 0) + 1);
    return faults.filter(({ at, among = 'all' }) => kinds.includes(among) && this.#writes.get(among) === at);
  }

  kill(): void {
    this.isKilled = true;
    this.#die();
  }

  stall(ms: number): void {
    this.stalledUntil = performance.now() + ms;
    this.#giveWay();
  }
}
