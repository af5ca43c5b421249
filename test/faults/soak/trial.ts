import { setTimeout as sleep } from 'node:timers/promises';
import { isError, PASSING_ERRORS, toError } from '../../../lib/contract/errors.js';
import type { Action } from '../../../lib/contract/request.js';
import type { Result } from '../../../lib/contract/result.js';
import type { Run } from '../../../lib/contract/steps.js';
import { setPaused } from '../../../lib/engine/upkeep/pause.js';
import { changePins } from '../../../lib/pins/change.js';
import { withStore } from '../../../lib/store/store.js';
import type { LocalOptions } from '../../../lib/surfaces/local/host.js';
import { runGc } from '../../../lib/surfaces/local/run-gc.js';
import { TestExecution } from '../../support/execution.js';
import { COHORTS, type Cohort, idsOf, type Members } from './members.js';
import type { Actor, Ask } from './model.js';
import { Violation } from './oracle.js';
import { PIN_OF, type PinAction } from './pins.js';
import type { Plot } from './plot.js';
import { Referee } from './referee.js';
import { Crash, type Invoke, type Scene, sabotage } from './saboteur.js';
import type { Fault, Operation, Schedule } from './schedule.js';
import type { Stage, TrialOptions } from './stage.js';
import { Wire } from './wire.js';

/** Less than a handler keeps in hand for handing over, and more than it needs to run. */
const SHORT_INVOCATION_MS = 100_000;

interface Submission {
  readonly ask: Ask;
  readonly cohort: Cohort;
  readonly execution: TestExecution;
  /** The version that a rollback names. */
  readonly version: number | undefined;
  attempts: number;
  /** How many flushes there had been when it last had the chance to notice one. */
  inspected: number;
}

/** An operation while it runs. */
interface Turn extends Scene {
  readonly faults: Set<Fault>;
  readonly local: Partial<LocalOptions>;
}

/** One run of one schedule. */
export class Trial {
  readonly #schedule: Schedule;
  readonly #options: TrialOptions;
  readonly #plot: Plot;
  readonly #referee: Referee;
  readonly #stage: Stage;
  readonly #failed: Submission[] = [];
  readonly #past: Record<Cohort, Invoke[]> = { a: [], b: [] };
  #asks = 0;

  constructor(schedule: Schedule, stage: Stage, options: TrialOptions) {
    this.#schedule = schedule;
    this.#stage = stage;
    this.#options = options;
    this.#plot = stage.plot;
    this.#referee = new Referee(this.#plot, (event) => stage.note(event));
  }

  async play(): Promise<void> {
    const { operations, cluster } = this.#schedule;
    if (!cluster && operations.some(({ short }) => short)) await this.#plot.crowd();
    for (const operation of operations)
      await this.#stage.start(operation.overlaps, (proceed) =>
        this.#perform(operation, this.#turn(operation, proceed)),
      );
    await this.#stage.settle();
    await this.#finish();
  }

  async #perform(operation: Operation, turn: Turn): Promise<unknown> {
    const { kind, cohort } = operation;
    const count = (name: string): void => this.#options.count('operations', name);
    const pick = (choices: readonly unknown[]): number =>
      Math.floor((operation as { dice: number }).dice * choices.length);

    switch (operation.kind) {
      case 'sync':
      case 'dry-run': {
        const { members, variety, automatic, force } = operation;
        count(kind === 'sync' ? `sync, ${automatic ? 'automatic' : force ? 'forced' : 'manual'}` : kind);
        count(`export: ${variety}`);
        const ask = { action: operation.kind, members, automatic, force };
        return this.#attempt(this.#submit(cohort, ask, { repeats: variety === 'repeats' }), turn);
      }
      case 'wrong type': {
        // A cohort that has not been loaded would take the new type.
        if (this.#referee.oracles[cohort].worlds.some(({ live }) => live === undefined)) return undefined;
        count('sync, wrong group type');
        const { members } = operation;
        return this.#attempt(this.#submit(cohort, { action: 'sync', members, groupType: 'Device' }), turn);
      }
      case 'verify':
      case 'repair':
      case 'rollback':
      case 'delete':
      case 'finish':
        count(kind);
        return this.#attempt(this.#submit(cohort, { action: operation.kind }), turn);
      case 'rollback --to': {
        count(kind);
        const chronicle = this.#referee.chronicles[cohort];
        // Now and then, a version that never was.
        const versions = [1, ...chronicle.versions, ...chronicle.versions];
        const version = versions[pick(versions)]!;
        const to = chronicle.contentsOf(version);
        return this.#attempt(this.#submit(cohort, { action: 'rollback', to }, { version }), turn);
      }
      case 'add':
      case 'remove':
      case 'unpin':
        count(kind);
        return this.#pin(cohort, operation.kind, operation.members, turn);
      case 'pause':
      case 'resume':
        count(kind);
        return this.#setPaused(cohort, operation.kind, turn);
      case 'gc':
        count(operation.deep ? 'gc --deep' : kind);
        return this.#collect(operation, turn);
      case 'redrive': {
        const [submission] = this.#failed.splice(pick(this.#failed), 1);
        if (submission) turn.fired(kind);
        return submission && this.#attempt(submission, turn);
      }
      case 'leftover': {
        const invoke = this.#past[cohort][pick(this.#past[cohort])];
        if (invoke) turn.fired(kind);
        return invoke?.(new Wire([], turn.onIndexWrite));
      }
      default:
        return (await turn.disturb(operation.kind, operation.dice)) && turn.fired(kind);
    }
  }

  /** With no more faults, each cohort must come right, and then go without a trace. */
  async #finish(): Promise<void> {
    const { last, deleted } = this.#schedule;
    const synced = COHORTS.filter((cohort) => last[cohort] !== undefined);
    for (const cohort of synced)
      await this.#insist(this.#submit(cohort, { action: 'sync', members: last[cohort]!, force: true }));
    if (synced.length > 0) await this.#collectAll(false);
    // A worker that was cut off after its version was swept leaves buckets to their TTL.
    for (const cohort of synced) await this.#referee.lose('expired buckets', cohort, 0);
    const sight = await this.#referee.look();
    for (const cohort of synced) {
      this.#referee.assertNoLeak(sight[cohort], false);
      await this.#referee.judge(cohort, (oracle) => oracle.assertPinsApplied());
    }
    for (const cohort of COHORTS) await this.#audit(cohort, true);

    const unknown: Cohort[] = [];
    for (const cohort of deleted)
      if (!(await this.#insist(this.#submit(cohort, { action: 'delete' })))) unknown.push(cohort);
    // Change sets stay while a step that was cut off may still hold its writer lease.
    if (await this.#plot.listsWriters()) await sleep(this.#options.leaseSeconds * 1000);
    await this.#collectAll(true);
    await this.#plot.expireSurveys();
    const cleared = await this.#referee.look();
    for (const cohort of synced) this.#referee.assertNoLeak(cleared[cohort], true);
    const mayStay = deleted.includes('b')
      ? /:(cohort:.|cohorts|queue|scheme:.*)$/
      : /:(cohort:.|cohorts|queue|scheme:.*|m:.*|bucket:(@changes:)?b:.*|marker:.*:b|pins:b)$/;
    // Pins outlast the loss of all else.
    const left = (await this.#plot.keys()).filter(
      (key) => !mayStay.test(key) && !unknown.some((cohort) => key.endsWith(`:pins:${cohort}`)),
    );
    if (left.length > 0) throw new Violation(`Delete and GC left ${left.length} keys, such as ${left[0]}.`);
  }

  /** Redrives for as long as the cause is passing: another schedule may be failing the cluster over. */
  async #insist(submission: Submission): Promise<Result | undefined> {
    let ending: Result | Error;
    do ending = await this.#attempt(submission, this.#turn({ cohort: submission.cohort, faults: [] }));
    while (isError(ending, ...PASSING_ERRORS));
    // There is nothing to delete of a cohort that has left no sign of itself, which the last check tests.
    if (ending instanceof Error && !(submission.ask.action === 'delete' && isError(ending, 'WrongState')))
      throw new Violation(`The last ${submission.ask.action} failed: ${ending.message}`);
    return ending instanceof Error ? undefined : ending;
  }

  get #trimmed(): boolean {
    return this.#schedule.settings.maxChangeBytes !== undefined;
  }

  #audit(cohort: Cohort, everyPair = false): Promise<void> {
    return this.#referee.audit(cohort, { trimmed: this.#trimmed, everyPair });
  }

  async #collectAll(deep: boolean): Promise<void> {
    while (!(await this.#collect({ deep, expire: true }, this.#turn({ cohort: 'a', faults: [] }))));
  }

  #submit(
    cohort: Cohort,
    wish: Omit<Ask, 'order'> & { action: Action },
    { repeats, version }: { repeats?: boolean; version?: number } = {},
  ): Submission {
    const ask = { ...wish, order: ++this.#asks };
    const { action, automatic, force, members, groupType } = wish;
    const settings = { ...this.#schedule.settings, lease: this.#options.leaseSeconds };
    let source: { location: string } | undefined;
    if (members !== undefined) {
      const ids = idsOf(members);
      source = this.#stage.source(repeats ? [...ids.toReversed(), ...ids.slice(0, 3)] : ids);
    }
    const request = { cohort, action, automatic, force, groupType, source, to: version, settings };
    const execution = new TestExecution(request, this.#stage.startTime(), { location: this.#plot.location });
    this.#stage.note(`#${ask.order} is ${JSON.stringify({ cohort, ...wish, version })}`);
    return { ask, cohort, execution, version, attempts: 0, inspected: 0 };
  }

  /** Runs or redrives an execution, and has its ending judged. */
  async #attempt(submission: Submission, turn: Turn): Promise<Result | Error> {
    const { ask, cohort, execution, version } = submission;
    const oracle = this.#referee.oracles[cohort];
    const redriven = submission.attempts++ > 0;
    // Later on, the cohort may be gone, and another group type no longer wrong.
    const mayReplay = ask.groupType === undefined;
    const accompanied = this.#stage.performing > 1;
    let waits = 0;

    const ending = await execution
      .run({
        signal: this.#stage.signal,
        around: async ({ step, payload, invoke }) => {
          if (step === 'Plan') submission.inspected = oracle.flushes;
          const planned = submission.inspected;
          const watched: Invoke = (wire) => {
            // Promote looks for itself, however late it runs.
            const inspected = step === 'Promote' ? oracle.flushes : planned;
            const actor = { ask, step, redriven, misled: () => oracle.flushes > inspected };
            return this.#watched([cohort], actor, (local) => invoke({ ...turn.local, ...local }))(wire);
          };
          if (mayReplay) this.#past[cohort].push(watched);
          const { more, next } = payload as { more?: boolean } & Partial<Run>;
          if (more || (next === 'Snapshot' && step === next && (payload as Run).snapshot))
            this.#options.count('faults', `continued ${step}`);

          const output = await sabotage(step, turn.faults, turn, watched);
          if (step === 'Plan' && (output as Run).next === 'Wait')
            await sleep(Math.min(150 * 2 ** waits++, 900));
          return output;
        },
      })
      .catch(toError);

    const name = ending instanceof Error ? this.#nameOf(ending) : ending.outcome;
    this.#stage.note(`#${ask.order} ended: ${name}`);
    this.#options.count('outcomes', 'rebuilt' in ending ? `${name}, from a snapshot` : name);
    if (ending instanceof Error) {
      const outOfReach = this.#trimmed || this.#referee.mayBeOutOfReach(cohort, version ?? 0);
      await this.#judgeError(cohort, ask, ending, outOfReach);
      if (mayReplay) this.#failed.push(submission);
      if (isError(ending, 'WrongState') && accompanied)
        this.#options.count('faults', `${ask.action} refused beside another operation`);
    } else await this.#referee.judge(cohort, () => oracle.judgeResult(ask, ending));
    if (execution.calls.some(({ step }) => step === 'Promote')) await this.#audit(cohort);
    return ending;
  }

  /** As the client does it: the pins are stored, and then a request applies them. */
  async #pin(cohort: Cohort, action: PinAction, members: Members, turn: Turn): Promise<unknown> {
    const ask = { action, members, order: ++this.#asks };
    const change = { cohort, pin: PIN_OF[action], ids: idsOf(members) };
    this.#stage.note(`#${ask.order} is ${JSON.stringify({ cohort, action, members })}`);
    const invoke = this.#watched(
      [cohort],
      { ask, step: 'Pin', redriven: false, misled: () => true },
      (local) => withStore(local.location, (store) => changePins(store, change).then(() => ({}))),
    );
    const stored = await sabotage('Pin', turn.faults, turn, invoke).catch(toError);
    if (stored instanceof Error) return this.#judgeError(cohort, ask, stored);
    await this.#referee.judge(cohort, (oracle) => oracle.acknowledge(ask));
    return this.#attempt(this.#submit(cohort, { action: 'edit' }), turn);
  }

  async #setPaused(cohort: Cohort, action: 'pause' | 'resume', turn: Turn): Promise<void> {
    const ask = { action, order: ++this.#asks };
    const invoke = this.#watched(
      [cohort],
      { ask, step: 'Admin', redriven: false, misled: () => true },
      (local) => withStore(local.location, (store) => setPaused(store, cohort, action === 'pause')),
    );
    const outcome = await invoke(new Wire([], turn.onIndexWrite));
    if ('error' in outcome) await this.#judgeError(cohort, ask, toError(outcome.error));
    else await this.#referee.judge(cohort, (oracle) => oracle.acknowledge(ask));
  }

  /** Returns whether the pass ran to its end. */
  async #collect({ deep, expire }: { deep: boolean; expire: boolean }, turn: Turn): Promise<boolean> {
    const ask: Ask = { action: expire ? 'expire' : 'gc', order: 0 };
    // So short a grace has GC restart a move at once.
    const settings = { lease: 0.1, keepPrevious: expire ? 0 : undefined };
    const invoke = this.#watched(COHORTS, { ask, step: 'Gc', redriven: false, misled: () => true }, (local) =>
      runGc({ deep, settings }, { ...turn.local, ...local }),
    );
    const { recordsLost } = this.#referee;
    const report = await (sabotage('Gc', turn.faults, turn, invoke) as ReturnType<typeof runGc>).catch(
      toError,
    );
    if (report instanceof Error) {
      await this.#judgeError('a', ask, report);
      return false;
    }
    // A record that vanishes under a pass is rightly reported.
    if (report.problems.length > this.#referee.recordsLost - recordsLost)
      throw new Violation(`GC reported: ${report.problems.join(' ')}`);
    for (const cohort of report.restart as Cohort[]) {
      this.#options.count('operations', 'restart by gc');
      await this.#attempt(this.#submit(cohort, { action: 'finish', automatic: true }), turn);
    }
    return true;
  }

  #watched(
    cohorts: readonly Cohort[],
    actor: Actor,
    call: (local: LocalOptions) => Promise<unknown>,
  ): Invoke {
    const name = `#${actor.ask.order} ${actor.step}`;
    return (wire) => this.#referee.watch(cohorts, { ...actor }, () => this.#stage.invoke(name, wire, call));
  }

  async #judgeError(cohort: Cohort, ask: Ask, error: Error, outOfReach = false): Promise<void> {
    this.#stage.signal.throwIfAborted();
    if (error instanceof Violation) throw error;
    if (error instanceof Crash || isError(error, ...PASSING_ERRORS)) return;
    await this.#referee.judge(cohort, (oracle) => oracle.judgeError(ask, error, outOfReach));
  }

  #nameOf(error: Error): string {
    return error instanceof Crash ? 'crashed' : error.name;
  }

  #turn({ cohort, faults, short }: Pick<Operation, 'cohort' | 'faults' | 'short'>, proceed = () => {}): Turn {
    return {
      faults: new Set(faults),
      local: short ? { invocationMs: SHORT_INVOCATION_MS } : {},
      ...this.#stage.scene({
        proceed,
        damage: (kind, dice) =>
          kind === 'save' || kind === 'rewind'
            ? this.#referee[kind](dice)
            : this.#referee.lose(kind, cohort, dice),
        look: () => this.#referee.look(),
      }),
    };
  }
}
