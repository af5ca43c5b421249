import { DISK, disk } from './disk.js';
import { Keepers, SILENT } from './keepers.js';
import { COMPUTED, FORMULAS } from './oracle/computed.js';
import type { Ending } from './oracle/endings.js';
import type { Operation } from './oracle/operation.js';
import type { Oracle } from './oracle/oracle.js';
import { checkVault } from './oracle/vault.js';
import { demand } from './oracle/violation.js';
import { HASH_KEY, idsOf, named } from './people.js';
import { Process } from './process.js';
import {
  acceptAndKeep,
  CohortClient,
  CohortSyncError,
  type Result,
  storeLocationOf,
  withStore,
} from './product.js';
import type { Schedule, Step } from './schedule.js';
import type { Stage } from './stage.js';
import { PREFIX } from './wire.js';

const MONTH_SECONDS = 30 * 86_400;

/** The product reads a key that is named by a variable from the real environment. */
process.env.SIMULATOR_HASH_KEY = HASH_KEY;

export interface Run {
  readonly operation: Operation;
  readonly process: Process;
  /** Rejects if the oracle objects to how it ended. */
  readonly ended: Promise<Ending>;
}

/** Gives the product's client a schedule's commands, each in a process of its own, and tells the oracle. */
export class Operator {
  readonly runs: Run[] = [];
  readonly keepers: Keepers;
  readonly #options;
  readonly #client: CohortClient;
  readonly #remoteClient: CohortClient;
  readonly #stage: Stage;
  readonly #oracle: Oracle;
  readonly #schedule: Schedule;
  readonly #note: (event: string) => void;

  constructor(stage: Stage, oracle: Oracle, schedule: Schedule, note: (event: string) => void) {
    this.#stage = stage;
    this.#oracle = oracle;
    this.#schedule = schedule;
    this.#note = note;
    this.#options = {
      redis: stage.url,
      prefix: PREFIX,
      environment: {},
      ...(schedule.vault !== 'default' && { vault: schedule.vault ? `${DISK}/named` : (false as const) }),
      idSchemes: { Hashed: { lowercase: true, hashKey: 'env:SIMULATOR_HASH_KEY' } },
      settings: { lease: stage.leaseSeconds, pipelineSize: 2 },
    };
    this.#client = new CohortClient(this.#options);
    this.#remoteClient = new CohortClient({ ...this.#options, vault: undefined });
    this.keepers = new Keepers(stage, this.#options);
  }

  start(step: Step, accepting?: Pick<Operation, 'accept' | 'heldAt'>): Run {
    const { versions } = this.#oracle.cohortOf(step).content;
    const numbers = versions.map(({ number }) => number).filter(Boolean);
    const to = step.back === undefined ? undefined : (numbers.at(-1 - step.back) ?? numbers[0] ?? 1);
    const operation = this.#oracle.begin(step, { to, ...accepting });
    const process = new Process(step);
    process.onRequest = () => this.#oracle.noteRequest(operation);
    return this.#follow(operation, process, () => this.#call(operation));
  }

  /** Undefined if no execution is left to redrive. */
  redrive(step: Step): Run | undefined {
    const original = this.runs.findLast(
      ({ operation, process }) =>
        operation.replacesContent && process.redrive && (process.isKilled || process.isStalled),
    );
    if (!original) return undefined;
    const redrive = original.process.redrive as () => Promise<Result>;
    original.process.redrive = undefined;
    return this.#follow(this.#oracle.beginRedrive(original.operation), new Process(step), redrive);
  }

  /** Resolves when it has ended or is killed. Only a fault may keep it from succeeding. */
  compute(step: Step): Pick<Run, 'process'> & { ended: Promise<void> } {
    const process = new Process(step);
    const { computed, cohorts, faults } = this.#oracle;
    const { groupType } = cohorts.alpha;
    computed.mayHaveUnansweredSync ||=
      faults.size > 0 || step.faults !== undefined || step.overlap !== undefined;
    const syncEach = async (): Promise<void> => {
      for (const name of COMPUTED) {
        const { lostAt } = cohorts.alpha;
        const settings = { ...step.settings, allowEmpty: true };
        const { outcome } = await this.#client.sync(name, FORMULAS[name], {
          groupType,
          settings,
          force: step.force,
        });
        this.#note(`compute: ${outcome}`);
        if (['promoted', 'unchanged'].includes(outcome) && cohorts.alpha.lostAt === lostAt)
          computed.defined.add(name);
      }
    };
    const ran = this.#stage.runAs(process, syncEach).catch((error: Error) => {
      this.#note(`compute: ${error.name}`);
      const isExcused = error instanceof CohortSyncError && (faults.size > 0 || !this.#oracle.hasInputs);
      demand(isExcused, 'outcome', () => `A formula had no reason to fail: ${error.stack}`);
    });
    return { process, ended: Promise.race([ran, process.killed]) };
  }

  /** For a call that the oracle does not follow, and that no fault strikes. */
  ask<T>(call: (client: CohortClient) => Promise<T>): Promise<T> {
    return this.#stage.runAs(new Process(), () => call(this.#client));
  }

  #follow(operation: Operation, process: Process, work: () => Promise<Partial<Result>>): Run {
    const name = `${operation.isRedrive ? 'redrive of ' : ''}${operation.step.do}`;
    const ended = Promise.race([
      this.#stage.runAs(process, work).catch((error: Error) => error),
      process.killed.then(() => 'killed' as const),
    ]).then((ending) => {
      const how = ending === 'killed' ? ending : ending instanceof Error ? ending.name : ending.outcome;
      this.#note(`${name}: ${how ?? 'done'}`);
      this.#oracle.end(operation, ending);
      // A write that is under way elsewhere takes the ids out again itself.
      const isAlone =
        !this.keepers.areRunning && this.runs.every((run) => Number.isFinite(run.operation.end));
      if (operation.is('erase') && how === undefined && isAlone)
        checkVault(this.#oracle, disk.files, operation.people);
      return ending;
    });
    const run = { operation, process, ended };
    this.runs.push(run);
    return run;
  }

  /** As the routes do, since the client dates no push. */
  async #pushAhead(step: Step, seconds: number): Promise<Result> {
    const { name: cohort, groupType } = this.#oracle.cohortOf(step);
    const [add, remove] = [idsOf(named(step.people)), idsOf(named(step.remove))];
    const push = { cohort, groupType, add, remove, sentAt: Date.now() + seconds * 1000 };
    const terms = { settings: { ...this.#options.settings, ...step.settings } };
    await withStore(storeLocationOf(this.#options), (store) =>
      acceptAndKeep(
        { store, log: SILENT, count: () => {}, signal: new AbortController().signal },
        push,
        terms,
      ),
    );
    return this.#client.run({ cohort, action: 'reconcile' }, { settings: step.settings });
  }

  #call({ step, people, to, accept }: Operation): Promise<Partial<Result>> {
    const client = step.remote ? this.#remoteClient : this.#client;
    const { name: cohort, groupType } = this.#oracle.cohortOf(step);
    const { automatic, force, deep, settings } = step;
    const ids = idsOf(people);
    const noResult = (): Partial<Result> => ({});
    // Forced, as an erasure may come before any cohort of its group type.
    const erasing = { groupType, settings, force: true };
    switch (step.do) {
      case 'sync': {
        const kept = this.#schedule.keepsLong && { keepChanges: MONTH_SECONDS, keepPrevious: MONTH_SECONDS };
        return client.sync(cohort, ids, {
          groupType,
          automatic,
          force,
          accept,
          settings: { ...settings, ...kept },
        });
      }
      case 'dry-run':
        return client.sync(cohort, ids, { groupType, dryRun: true, settings });
      case 'rollback':
        return client.rollback(cohort, { to, settings });
      case 'delete':
        return client.delete(cohort, { settings });
      case 'pause':
      case 'resume':
        return client[step.do](cohort, { settings }).then(noResult);
      case 'add':
      case 'remove':
      case 'unpin':
        return client[step.do](cohort, ids, { settings, for: step.for, reason: `for ${ids.join(' and ')}` });
      case 'push':
        if (step.ahead) return this.#pushAhead(step, step.ahead);
        return client.apply(
          cohort,
          { add: ids, ...(step.remove && { remove: idsOf(named(step.remove)) }) },
          { groupType, settings },
        );
      case 'erase':
      case 'unerase':
        return client[step.do](ids, erasing).then(noResult);
      case 'verify':
      case 'repair':
        return client.verify(cohort, { repair: step.do === 'repair', settings });
      case 'gc':
        return client.gc({ deep }).then(noResult);
      default:
        throw new Error(`The step ${step.do} is not one command.`);
    }
  }
}
