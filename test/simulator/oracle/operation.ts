import { named, type People } from '../people.js';
import type { Step } from '../schedule.js';
import type { Span } from './register.js';

/** One step, as the oracle follows it. Times are the oracle's ticks. */
export class Operation implements Span {
  readonly step: Step;
  readonly people: People;
  readonly start: number;
  end = Number.POSITIVE_INFINITY;
  succeeded = false;
  /** By when it had its place in the order of requests. A redrive keeps the place of the original. */
  requested = Number.POSITIVE_INFINITY;
  isRedrive = false;
  /** For a redrive: those who were pushed in or out since the original began, which may go on top of it. */
  pushedSince: People = 0;
  mayBeRefused = false;
  /** It ended as superseded, which only another request can explain. */
  isOutranked = false;
  /** It had to be refused from the start, and so may not have displaced any other. */
  isGroundless = false;
  /** For a rollback to a named version. */
  to: number | undefined;
  /** The digest that a sync accepts. */
  accept: string | undefined;
  /** When the sync began whose held version it accepts. What was pushed since may go on top. */
  heldAt: number | undefined;
  /** A push is in the inbox, and nothing may have dropped it. */
  isStored = false;
  /** What may have held at some moment while it ran. */
  readonly met = {
    pause: false,
    noPause: false,
    damage: false,
    noVersion: false,
    erasure: false,
    rejection: false,
  };

  constructor(step: Step, start: number) {
    this.step = step;
    this.people = named(step.people);
    this.start = start;
  }

  /** A rollback or a delete that was cut short can be finished by others, at any later time. */
  get lingering(): Span {
    // oxlint-disable-next-line typescript/no-this-alias -- the span follows the operation
    const operation = this;
    return {
      start: this.start,
      get end() {
        return operation.succeeded ? operation.end : Number.POSITIVE_INFINITY;
      },
      get succeeded() {
        return operation.succeeded;
      },
    };
  }

  /** It says what the whole cohort should hold, so a newer one of its kind supersedes it. */
  get replacesContent(): boolean {
    return ['sync', 'rollback', 'delete'].includes(this.step.do);
  }

  /** Its pins may end at any moment, and must have by the next audit. */
  get isBrief(): boolean {
    return this.step.for !== undefined && this.step.for < 86_400;
  }

  is(...actions: Step['do'][]): boolean {
    return actions.includes(this.step.do);
  }
}
