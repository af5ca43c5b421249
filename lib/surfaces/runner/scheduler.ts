// Runs duties on their schedules, together with any other copies. A copy claims a tick in Redis and renews
// the claim while it works. Only a tick that has ended is noted, so one whose copy died is simply still due.
import { randomUUID } from 'node:crypto';
import { sleepUnlessAborted } from '../../consumers/timing.js';
import { CohortSyncError, isError, toError } from '../../contract/errors.js';
import { isFromTheFuture } from '../../contract/spans.js';
import { type Store, type StoreLocation, withStore } from '../../store/store.js';
import type { Duty, RunnerLog } from './duty.js';
import { NO_TICK, type StoredTick, type Tick, type TickChange, Ticks } from './ticks.js';
import { Timetable } from './timetable.js';

const LOOK_MS = 1000;
const HAND_BACK_MS = 2000;
/** A duty that is not in this copy's config may be in another's, so it is forgotten only after a long time. */
const FORGET_MS = 30 * 86_400_000;

export interface Agenda {
  readonly duties: readonly Duty[];
  /** How many queued duties this copy runs at once. */
  readonly places: number;
  /** How long a claim outlasts its copy. */
  readonly leaseMs: number;
}

export interface Stop {
  /** No further tick starts. */
  readonly asked: AbortSignal;
  /** The running ticks are stopped too. It comes after `asked`. */
  readonly forced: AbortSignal;
}

interface Change extends TickChange {
  readonly onMade?: () => void;
}

export class Scheduler {
  readonly #location: StoreLocation;
  readonly #log: RunnerLog;
  readonly #id = randomUUID();
  readonly #timetable = new Timetable();
  readonly #running = new Map<string, { duty: Duty; ended: Promise<void> }>();
  /** Ticks that have ended here, until Redis knows. Undefined for one that is still owed. */
  readonly #ended = new Map<string, Tick['last']>();
  #agenda!: Agenda;
  #wake = new AbortController();
  #isCutOff = false;

  constructor(location: StoreLocation, agenda: Agenda, log: RunnerLog) {
    this.#location = location;
    this.#log = log;
    this.follow(agenda);
  }

  /** Ticks that are running go on as they began. */
  follow(agenda: Agenda): void {
    this.#agenda = agenda;
    this.#timetable.set(agenda.duties);
    this.#wake.abort();
  }

  /** Ends with the last running tick. One that was cut short is due at once for any other copy. */
  async run(stop: Stop): Promise<void> {
    stop.asked.addEventListener('abort', () => this.#wake.abort());
    const goesOn = (): boolean => !stop.forced.aborted && (!stop.asked.aborted || this.#running.size > 0);
    while (goesOn()) {
      await withStore(
        this.#location,
        async (store) => {
          const stored = new Ticks(store);
          while (goesOn()) await this.#takeTurnAndRest(stored, stop);
        },
        stop.forced,
      ).catch((error: unknown) => {
        if (!this.#isCutOff && goesOn()) this.#log.warn(`Schedules are waiting. ${toError(error).message}`);
        this.#isCutOff = true;
        return sleepUnlessAborted(LOOK_MS, stop.forced);
      });
    }
    await Promise.all([...this.#running.values()].map(({ ended }) => ended));
    // If this fails, the claims run out by themselves.
    const handBack = (store: Store): Promise<number> => this.#takeTurn(new Ticks(store), stop);
    await withStore(this.#location, handBack, AbortSignal.timeout(HAND_BACK_MS)).catch(() => {});
  }

  async #takeTurnAndRest(stored: Ticks, stop: Stop): Promise<void> {
    this.#wake = new AbortController();
    const untilNextTick = await this.#takeTurn(stored, stop);
    if (this.#isCutOff) this.#log.info('Redis answers again, and schedules go on.');
    this.#isCutOff = false;
    await sleepUnlessAborted(Math.min(untilNextTick, LOOK_MS, this.#agenda.leaseMs / 4), this.#wake.signal);
  }

  /** Returns the milliseconds until a further tick is due. */
  async #takeTurn(stored: Ticks, stop: Stop): Promise<number> {
    const { now, ticks } = await stored.read(this.#agenda.leaseMs / 4);
    const timetable = this.#timetable.due(ticks, now);
    const due = stop.asked.aborted ? [] : timetable.filter(({ at }) => at <= now);
    const changes = [
      ...this.#endings(ticks),
      ...this.#renewals(ticks, now),
      ...this.#claims(due, ticks, now, stop),
      ...this.#forgotten(ticks, now),
    ];
    const made = await stored.swap(changes);
    for (const [index, { onMade }] of changes.entries()) if (made[index]) onMade?.();
    // Another copy was quicker, and further ticks may be waiting for the place that this one kept.
    if (made.includes(false)) return 0;
    return (timetable.find(({ at }) => at > now)?.at ?? Number.POSITIVE_INFINITY) - now;
  }

  #endings(ticks: ReadonlyMap<string, StoredTick>): Change[] {
    return [...this.#ended].flatMap(([duty, last]): Change[] => {
      const from = ticks.get(duty) ?? NO_TICK;
      const onMade = (): void => {
        this.#ended.delete(duty);
        this.#wake.abort();
      };
      if (from.claim?.holder === this.#id) return [{ duty, from, to: { last: last ?? from.last }, onMade }];
      // The claim ran out, or Redis has lost it.
      onMade();
      return [];
    });
  }

  #renewals(ticks: ReadonlyMap<string, StoredTick>, now: number): Change[] {
    return [...this.#running.keys()].flatMap((duty) => {
      const from = ticks.get(duty) ?? NO_TICK;
      const isAgeing = from.claim?.holder === this.#id && msLeftOf(from, now) < this.#agenda.leaseMs * 0.8;
      return isAgeing ? [{ duty, from, to: this.#claimed(from, now) }] : [];
    });
  }

  #claims(
    due: readonly { duty: Duty; at: number }[],
    ticks: ReadonlyMap<string, StoredTick>,
    now: number,
    stop: Stop,
  ): Change[] {
    let places = this.#agenda.places - [...this.#running.values()].filter(({ duty }) => duty.queued).length;
    return due.flatMap(({ duty, at }): Change[] => {
      const { name, definition, schedule, queued } = duty;
      const from = ticks.get(name) ?? NO_TICK;
      const isTaken = from.claim?.holder !== this.#id && msLeftOf(from, now) > 0;
      if (isTaken || this.#running.has(name) || this.#ended.has(name)) return [];
      // Its schedule counts from now, whichever copy lives to see the first tick.
      if (!from.last && definition === undefined)
        return [{ duty: name, from, to: { last: { at: now, failed: false } } }];
      if (queued && places-- <= 0) return [];
      // A late tick does not shift a rate, and several that were missed become one.
      const tickAt = schedule(at) > now ? at : now;
      const run = async (signal: AbortSignal): Promise<void> => {
        if (from.last || !(await duty.hasRun?.(signal))) await duty.run(signal);
      };
      const onMade = (): void => this.#start({ ...duty, run }, tickAt, stop);
      return [{ duty: name, from, to: this.#claimed(from, now), onMade }];
    });
  }

  #forgotten(ticks: ReadonlyMap<string, StoredTick>, now: number): Change[] {
    return [...ticks]
      .filter(([duty]) => !this.#timetable.has(duty))
      .filter(([, { last, claim }]) => (claim?.until ?? last?.at ?? 0) < now - FORGET_MS)
      .map(([duty, from]) => ({ duty, from, to: undefined }));
  }

  #claimed({ last }: Tick, now: number): Tick {
    return { last, claim: { holder: this.#id, renewed: now, until: now + this.#agenda.leaseMs } };
  }

  #start(duty: Duty, at: number, stop: Stop): void {
    const ended = this.#attempt(duty, stop).then((outcome) => {
      const last = { at, definition: duty.definition, failed: outcome === 'failed' };
      this.#ended.set(duty.name, outcome === 'owed' ? undefined : last);
      this.#running.delete(duty.name);
      this.#wake.abort();
    });
    this.#running.set(duty.name, { duty, ended });
  }

  async #attempt(duty: Duty, stop: Stop): Promise<'done' | 'failed' | 'owed'> {
    try {
      await duty.run(stop.forced);
      return 'done';
    } catch (error) {
      if (stop.forced.aborted) return 'owed';
      const isOwed = isError(error, 'RedisUnavailable');
      // Anything that is not ours is a bug, and gets its stack.
      const cause = error instanceof CohortSyncError ? error.message : toError(error).stack;
      this.#log.warn(`The ${duty.name} failed${isOwed ? ', and will be tried again' : ''}. ${cause}`);
      if (isOwed) await sleepUnlessAborted(this.#agenda.leaseMs / 4, stop.asked);
      return isOwed ? 'owed' : 'failed';
    }
  }
}

function msLeftOf({ claim }: Tick, now: number): number {
  return !claim || isFromTheFuture(claim.renewed, now) ? 0 : claim.until - now;
}
