// What any trial needs around its operations: their turns, the work that they leave running, and the trace.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Run } from '../../../lib/contract/steps.js';
import type { LocalOptions } from '../../../lib/surfaces/local/host.js';
import type { Ground, SharedCluster } from './ground.js';
import { Violation } from './oracle.js';
import { Plot } from './plot.js';
import type { Outcome, Scene } from './saboteur.js';
import type { Disturbance, Upheaval } from './schedule.js';
import type { Wire } from './wire.js';

const STUCK_MS = 300_000;

export interface TrialOptions {
  readonly ground: Ground;
  readonly leaseSeconds: number;
  readonly folder: string;
  readonly count: (group: 'operations' | 'faults' | 'outcomes', name: string) => void;
}

interface Hooks {
  readonly proceed: () => void;
  readonly damage: (kind: Exclude<Disturbance, Upheaval>, dice: number) => Promise<boolean>;
  readonly look: () => Promise<unknown>;
}

export class Stage {
  /** What happened, in order. */
  readonly trace: string[] = [];
  readonly plot: Plot;
  /** How many operations are under way. */
  performing = 0;
  readonly #options: TrialOptions;
  readonly #startedAt = Date.now();
  readonly #stop = new AbortController();
  readonly #background = new Set<Promise<unknown>>();
  /** Each is called when the next operation to start has ended. */
  #hanging: (() => void)[] = [];
  #lastStart = 0;
  #files = 0;

  constructor(options: TrialOptions) {
    this.#options = options;
    this.plot = new Plot(options.ground);
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Throws the first violation, wherever that was found. */
  async run(play: () => Promise<void>): Promise<void> {
    const stuck = setTimeout(() => this.#stop.abort(new Violation('The schedule is stuck.')), STUCK_MS);
    await play().catch((error: unknown) => this.#stop.abort(error));
    await this.settle();
    clearTimeout(stuck);
    await this.plot.clear();
    this.signal.throwIfAborted();
  }

  /** Resolves when the next operation may start. */
  start(overlaps: boolean | undefined, perform: (proceed: () => void) => Promise<unknown>): Promise<void> {
    this.signal.throwIfAborted();
    const waiting = this.#hanging.splice(0);
    if (this.performing++ > 0) this.#options.count('faults', 'overlapping operations');
    return new Promise((proceed) => {
      this.detach(
        perform(proceed).finally(() => {
          this.performing--;
          for (const wake of [...waiting, proceed]) wake();
        }),
      );
      if (overlaps) proceed();
    });
  }

  scene({ proceed, damage, look }: Hooks): Scene {
    return {
      fired: (name) => {
        this.note(`fault: ${name}`);
        this.#options.count('faults', name);
      },
      // A short hang ends within its lease, and a long one outlasts it.
      hang: (dice) =>
        new Promise((wake) => {
          this.#hanging.push(wake);
          setTimeout(wake, this.#options.leaseSeconds * (dice < 0.4 ? 200 : 2500)).unref();
          proceed();
        }),
      disturb: (kind, dice) =>
        kind === 'failover' || kind === 'migration' ? this.#upheave(kind, dice) : damage(kind, dice),
      detach: (work) => this.detach(work),
      onIndexWrite: () => this.detach(look()),
    };
  }

  /** As on Lambda, the invocation runs on when its execution has ended. */
  async invoke(name: string, wire: Wire, call: (local: LocalOptions) => Promise<unknown>): Promise<Outcome> {
    this.note(`${name} begins`);
    try {
      const output = await wire.carry(this.plot.connections, () =>
        call({ location: this.plot.location, signal: this.signal }),
      );
      this.note(`${name} returns ${(output as Partial<Run> | null)?.next ?? ''}`);
      return { output };
    } catch (error) {
      this.note(`${name} throws ${String(error)}`);
      return { error };
    }
  }

  /** No two executions start at the same time. */
  startTime(): number {
    this.#lastStart = Math.max(this.#lastStart + 1, Date.now());
    return this.#lastStart;
  }

  source(rows: readonly string[]): { location: string } {
    const location = join(this.#options.folder, `${this.plot.prefix}-${this.#files++}.txt`);
    writeFileSync(location, rows.map((id) => `${id}\n`).join(''));
    return { location };
  }

  detach(work: Promise<unknown>): void {
    const watched = work
      .catch((error: unknown) => this.#stop.abort(error))
      .finally(() => this.#background.delete(watched));
    this.#background.add(watched);
  }

  async settle(): Promise<void> {
    while (this.#background.size > 0) await Promise.all(this.#background);
  }

  note(event: string): void {
    if (!this.signal.aborted)
      this.trace.push(`${String(Date.now() - this.#startedAt).padStart(6)} ms  ${event}`);
  }

  async #upheave(kind: Upheaval, dice: number): Promise<boolean> {
    const cluster = this.#options.ground as SharedCluster;
    const keys = kind === 'migration' ? await this.plot.keys(dice < 0.2 ? 'cohort:*' : '[mb][:u]*') : [];
    if (kind === 'migration' && keys.length === 0) return false;
    await new Promise<void>((begun, failed) => {
      const upheaval = kind === 'failover' ? cluster.failOver(dice, begun) : cluster.migrate(keys, begun);
      upheaval.catch(failed);
      this.detach(upheaval);
    });
    return true;
  }
}
