import type { Parts } from '../consumer.js';
import { type Assignment, deliveryOf, Worker } from '../handling/worker.js';
import { bodyOf, type Identity, identify } from '../message.js';
import { MessageBuffer, type Segment } from './buffer.js';
import { routeOf } from './route.js';

/** A full buffer drops this share of its messages at once. */
const SHED_SHARE = 0.001;

/** Sorts a channel's messages: this consumer's own go to the worker, and the others' are kept as copies. */
export class Sorter {
  readonly buffer: MessageBuffer;
  readonly worker: Worker<Segment>;
  /** Whether each portion is this consumer's. */
  owned: readonly boolean[] = [];
  readonly #parts: Parts;
  /** Messages whose lease somebody else held. They are tried again until they have a done mark. */
  readonly #contested: Assignment<Segment>[] = [];

  constructor(parts: Parts, onMarked: (messages: readonly Identity[]) => void) {
    const { context, ledger, reporter } = parts;
    this.#parts = parts;
    this.buffer = new MessageBuffer(context.settings);
    this.worker = new Worker(context, ledger, reporter, {
      settled: (deliveries, own) => {
        for (const { body, origin } of deliveries) this.buffer.releaseOwn(body, origin);
        if (own) onMarked(deliveries);
      },
      contested: (deliveries) => this.#contested.push(...deliveries),
    });
  }

  receive(message: Buffer): void {
    if (this.#owns(message)) this.worker.add(this.#take(message, this.buffer.current));
    else this.buffer.keepCopy(message);
    if (this.buffer.isOverfull) this.#shed();
  }

  /** Gives the worker the copies that lie in this consumer's portions. */
  adoptOwned(): void {
    this.#adopt((message) => this.#owns(message), this.buffer.segments);
  }

  /** Gives the worker every copy, and says how many. The ledger then tells which still need handling. */
  adoptAll(segments = this.buffer.segments): number {
    return this.#adopt(() => true, segments);
  }

  retryContested(): void {
    this.worker.addAll(this.#contested.splice(0));
  }

  /** Finishes what it can, and returns how many messages are left unhandled. */
  async close(): Promise<number> {
    // This may be the last consumer to hold some of them.
    this.adoptAll();
    this.retryContested();
    // Whoever holds the lease on a contested message may be dead.
    return (await this.worker.stop()) + this.#contested.length;
  }

  #owns(message: Buffer): boolean {
    const { idOf, settings } = this.#parts.context;
    return this.owned[routeOf(message, idOf) % settings.slots] === true;
  }

  #take(message: Buffer, segment: Segment): Assignment<Segment> {
    const body = bodyOf(message);
    this.buffer.keepOwn(body, segment);
    return deliveryOf(identify(body, this.#parts.context.idOf), body, segment);
  }

  #adopt(wanted: (message: Buffer) => boolean, segments: readonly Segment[]): number {
    const adopted: Assignment<Segment>[] = [];
    for (const segment of segments) {
      this.buffer.removeCopies(segment, (message) => {
        if (!wanted(message)) return false;
        const delivery = this.#take(message, segment);
        delivery.spare = !this.#owns(message);
        adopted.push(delivery);
        return true;
      });
    }
    this.worker.addAll(adopted);
    return adopted.length;
  }

  /** Makes room. The others' messages go first, adopted or not: they are needed only if their owner dies. */
  #shed(): void {
    while (this.buffer.isOverfull) {
      const copies = this.buffer.shedCopies();
      this.#countDropped(copies, 0);
      if (copies > 0) continue;
      const count = Math.ceil(this.buffer.messages * SHED_SHARE);
      const shed = this.#contested.length > 0 ? this.#contested.splice(0, count) : this.worker.shed(count);
      if (shed.length === 0) return;
      for (const { body, origin } of shed) this.buffer.releaseOwn(body, origin);
      const spares = shed.filter(({ spare }) => spare).length;
      this.#countDropped(spares, shed.length - spares);
    }
  }

  #countDropped(copies: number, own: number): void {
    const { reporter } = this.#parts;
    const advice = 'Add consumers, speed up the handler, or raise bufferSize and bufferMegabytes.';
    reporter.counts.copiesDropped += copies;
    reporter.counts.overflowed += own;
    if (copies > 0) {
      reporter.warn(
        'copies',
        `The buffer overflowed, so messages will be lost if another consumer dies now. ${advice}`,
      );
    }
    if (own > 0) reporter.warn('overflow', `The buffer overflowed, and messages are being lost. ${advice}`);
  }
}
