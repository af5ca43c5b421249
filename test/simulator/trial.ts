import { disk, type Files } from './disk.js';
import { Operator, type Run } from './operator.js';
import { audit, auditLiveVersion } from './oracle/audit.js';
import { show } from './oracle/bounds.js';
import type { Cohort } from './oracle/cohort.js';
import { COMPUTED } from './oracle/computed.js';
import { STRANGER } from './oracle/endings.js';
import { checkAgedOut, checkCopies, checkIds, keepsUndo, readKeys } from './oracle/keys.js';
import { Oracle } from './oracle/oracle.js';
import { checkVault } from './oracle/vault.js';
import { demand, Violation } from './oracle/violation.js';
import { countOf, EVERYONE, idsOf, named, storedIdsOf } from './people.js';
import { type CohortClient, type CohortStatus, command, type SyncOptions } from './product.js';
import type { Schedule, Step } from './schedule.js';
import type { Stage } from './stage.js';
import { ReaderView } from './watcher.js';
import { INDEX } from './wire.js';

const THREE_DAYS_MS = 3 * 86_400_000;
/** One GC ends a dead request's lease, the next restarts its move, and a third applies what waited behind it. */
const MOST_GCS = 4;
/** A keeper looks for a loss once a second. */
const KEEPERS_TURN_MS = 1500;

export interface Verdict {
  /** How each command ended and each fault that struck, in order. */
  readonly events: string[];
  readonly failure?: { check: string; message: string };
}

export async function runTrial(stage: Stage, schedule: Schedule): Promise<Verdict> {
  const trial = new Trial(stage, schedule);
  try {
    await trial.run();
    return { events: trial.events };
  } catch (error) {
    const { name, message, stack = message } = error as Error;
    const failure =
      error instanceof Violation ? { check: error.check, message } : { check: name, message: stack };
    return { events: trial.events, failure };
  }
}

/** Plays one schedule, and then lets everything age out. */
class Trial {
  readonly events: string[] = [];
  readonly #stage: Stage;
  readonly #schedule: Schedule;
  readonly #oracle: Oracle;
  readonly #operator: Operator;
  readonly #running = new Set<Promise<unknown>>();
  /** The vault as it was before each step. */
  readonly #copies: Files[] = [];
  /** Which has been harmed since all was last at rest. Nothing is promised if both are, so the other is spared. */
  #harmed: 'redis' | 'vault' | undefined;
  #fail!: (error: unknown) => void;

  constructor(stage: Stage, schedule: Schedule) {
    this.#stage = stage;
    this.#schedule = schedule;
    this.#oracle = new Oracle(schedule);
    this.#operator = new Operator(stage, this.#oracle, schedule, (event) => this.events.push(event));
  }

  run(): Promise<void> {
    disk.files = new Map();
    const watcher = new ReaderView(this.#oracle, ({ kind }) => this.events.push(`fault: ${kind}`));
    return this.#stage.host(
      watcher,
      () =>
        new Promise((resolve, reject) => {
          this.#fail = reject;
          this.#play().then(resolve, reject);
        }),
    );
  }

  get #cohorts(): Cohort[] {
    return Object.values(this.#oracle.cohorts).filter(({ operations }) => operations.length > 0);
  }

  async #play(): Promise<void> {
    for (const step of this.#schedule.steps) {
      this.#copies.push(new Map(disk.files));
      if (step.do === 'settle') await this.#settle();
      else if (step.do === 'retype') await this.#retype(step);
      else if (step.do === 'tamper') await this.#tamper(step);
      else if (step.do === 'stale') await this.#putVaultBack(step);
      else if (step.do === 'keeper') await this.#startKeeper(this.#sparing(step));
      else await this.#claimStranger().then(() => this.#start(this.#sparing(step)));
    }
    const statuses = await this.#settle();
    if (this.#stage.isVirtual) await this.#ageOut(statuses);
  }

  /** Takes out of a step what nothing is promised for. */
  #sparing(step: Step): Step {
    // To a remote process, a Redis that names no vault is a new one.
    const remote =
      Boolean(step.remote) &&
      this.#schedule.vault === 'named' &&
      !this.#harmed &&
      this.events.includes('sync: promoted');
    const faults = step.faults?.filter(({ kind }) => {
      const victim = kind === 'rewind' ? 'redis' : kind === 'away' ? 'vault' : undefined;
      this.#harmed ??= victim;
      return !victim || victim === this.#harmed;
    });
    return { ...step, remote, ...(faults && { faults }) };
  }

  /** A Redis from before its default vault was started could be another one, so only a person may restore it. */
  async #claimStranger(): Promise<void> {
    if (this.#schedule.vault !== 'default' || this.#harmed !== 'redis') return;
    const restore = async (client: CohortClient): Promise<void> => {
      if ((await client.vault())?.problem?.includes(STRANGER)) await client.restore();
    };
    // A fault of a step that is still running may break this off. It is tried again before the next.
    await this.#operator.ask(restore).catch((error: Error) => {
      if (error.name !== 'RedisUnavailable') throw error;
    });
  }

  async #putVaultBack({ back = 1 }: Step): Promise<void> {
    await this.#settle();
    disk.files = new Map(this.#copies.at(-1 - back));
    this.#harmed = 'vault';
    this.events.push('fault: stale');
  }

  async #startKeeper(step: Step): Promise<void> {
    const { keepers } = this.#operator;
    if (step.force && keepers.areRunning) {
      this.#oracle.faults.add('kill');
      this.events.push('keeper: replaced');
      keepers.kill();
    }
    this.#oracle.hasHadKeeper = true;
    await keepers.start(step);
  }

  /** Resolves when the next step may start. */
  async #start(step: Step): Promise<void> {
    if (step.do === 'compute') {
      const { process, ended } = this.#operator.compute(step);
      const finished = ended.catch(this.#fail);
      this.#running.add(finished);
      return Promise.race([finished, process.gaveWay]);
    }
    const run = step.do === 'redrive' ? this.#operator.redrive(step) : this.#operator.start(step);
    if (!run) return;
    const finished = this.#acceptIfHeld(step, run).catch(this.#fail);
    this.#running.add(finished);
    await Promise.race([finished, run.process.gaveWay]);
    // A lone command has the dependants follow before it ends.
    const isAlone = this.#schedule.steps.every(({ overlap }) => overlap === undefined);
    if (isAlone && this.#oracle.faults.size === 0) this.#oracle.computed.checkFollowed();
  }

  async #acceptIfHeld(step: Step, { operation, ended }: Run): Promise<void> {
    const ending = await ended;
    if (!step.accept || typeof ending !== 'object' || !('digest' in ending) || ending.outcome !== 'held')
      return;
    await this.#operator.start({ ...step, faults: [] }, { accept: ending.digest, heldAt: operation.start })
      .ended;
  }

  async #settle(): Promise<Map<Cohort, CohortStatus>> {
    await Promise.all(this.#running);
    const pinsLast = Math.max(
      0,
      ...this.#cohorts.flatMap(({ operations }) =>
        operations.map(({ isBrief, step }) => (isBrief ? step.for! : 0)),
      ),
    );
    if (pinsLast > 0) await this.#stage.sleep(pinsLast * 1000);
    const { keepers } = this.#operator;
    if (keepers.areRunning) await this.#stage.sleep(KEEPERS_TURN_MS).then(() => keepers.stop());
    if (this.#oracle.faults.size > 0) await this.#outlastFaults();
    await this.#claimStranger();
    if (this.#cohorts.some(({ isDamaged, isContentKept }) => isDamaged && isContentKept))
      await this.#restore();
    for (const cohort of this.#cohorts) if (cohort.isDamaged) await this.#rebuild(cohort);

    const statuses = await this.#finishWork();
    if (this.#schedule.computes && this.#oracle.hasInputs) await this.#settleComputed();
    this.#harmed = undefined;
    checkVault(this.#oracle, disk.files);
    const keys = await readKeys(this.#stage);
    checkIds(this.#oracle, keys);
    for (const [cohort, status] of statuses) {
      await this.#operator.ask((client) => audit(client, this.#oracle, cohort, status));
      const lasting = keys.filter(({ expires }) => !expires);
      const copies = status.unfinished
        ? 4
        : Number(cohort.content.live.number > 0) +
          Number(Boolean(status.previous) && !keepsUndo(cohort.name, keys));
      checkCopies(
        cohort.name,
        this.#oracle.faults.has('stall') ? lasting : keys,
        copies + Number(Boolean(status.heldVersion)),
      );
    }
    return statuses;
  }

  /** A formula that was answered for needs nothing but GC. Any other is given again. */
  async #settleComputed(): Promise<void> {
    const { computed } = this.#oracle;
    if (computed.defined.size < COMPUTED.length)
      await this.#operator.compute({ do: 'compute', force: true }).ended;
    demand(computed.defined.size === COMPUTED.length, 'recovery', () => 'A formula does not load.');
    await this.#operator.ask((client) => computed.audit(client));
  }

  async #finishWork(): Promise<Map<Cohort, CohortStatus>> {
    for (let gcs = 1; ; gcs++) {
      const statuses = await this.#collectGarbage();
      const all = this.#schedule.computes
        ? await this.#operator.ask((client) => client.statuses())
        : [...statuses.values()];
      if (gcs === MOST_GCS || !all.some(awaitsGc)) return statuses;
      await this.#stage.sleep(1500 * this.#stage.leaseSeconds);
    }
  }

  /** GC alone must bring back what the vault has. The audit then judges it as if nothing had been lost. */
  async #restore(): Promise<void> {
    const statuses = await this.#finishWork();
    for (const cohort of this.#cohorts.filter(({ isDamaged, isContentKept }) => isDamaged && isContentKept)) {
      const status = statuses.get(cohort);
      if (status?.damage || status?.unfinished) {
        // Redis may know of a version that the vault never got, and then an older one would be a guess.
        const mayLack = cohort.content.unsettled.some((one) => one.replacesContent && !one.succeeded);
        demand(mayLack, 'restored', () => `${cohort.name} does not come back: ${JSON.stringify(status)}`);
        continue;
      }
      cohort.isDamaged = false;
      cohort.content.seeRestored(cohort.index);
      this.events.push('restored');
    }
  }

  /** Until the server has room again, and every lease has run out, even by a clock that has gone back. */
  #outlastFaults(): Promise<void> {
    return this.#stage.sleep((this.#stage.isVirtual ? 20 : 1.5) * 1000 * this.#stage.leaseSeconds);
  }

  async #collectGarbage(): Promise<Map<Cohort, CohortStatus>> {
    // The manual asks for a deep GC after a loss.
    const deep = this.#oracle.faults.has('rewind');
    const statuses = await this.#operator.ask(async (client) => {
      await client.gc({ deep });
      return client.statuses();
    });
    return new Map(
      this.#cohorts.flatMap((cohort) => {
        const status = statuses.find((other) => other.cohort === cohort.name);
        demand(
          status || !cohort.content.live.number || cohort.isDamaged,
          'recovery',
          () => `No status lists ${cohort.name}.`,
        );
        return status ? [[cohort, status]] : [];
      }),
    );
  }

  /** Does what the manual says after a loss. The export is a recent one, which the record may take to be live. */
  async #rebuild(cohort: Cohort): Promise<void> {
    const exports = cohort.operations.filter((operation) => operation.is('sync')).slice(-2);
    const people = exports[this.#schedule.seed % exports.length]?.step.people ?? 'a';
    const sync = (force: boolean) =>
      this.#operator.start({ do: 'sync', cohort: cohort.name, people, force }).ended;
    let ending = await sync(false);
    if (cohort.isDamaged) ending = await sync(true);
    demand(
      !cohort.isDamaged,
      'recovery',
      () =>
        `No sync rebuilds ${cohort.name}: ${ending instanceof Error ? ending.message : JSON.stringify(ending)}`,
    );
  }

  /** Rule 10: only a cohort that has no members can change its group type. */
  async #retype(step: Step): Promise<void> {
    const cohort = this.#oracle.cohortOf(step);
    const status = (await this.#settle()).get(cohort);
    const groupType = cohort.groupType === 'User' ? 'Hashed' : 'User';
    if (cohort.content.live.number || status?.unfinished) {
      await this.#demandRefusal(cohort.name, { groupType });
      // Rule 17: nor may another cohort give this one's group type a second id scheme.
      return this.#demandRefusal('gamma', {
        groupType: cohort.groupType,
        lowercase: cohort.groupType === 'User',
      });
    }
    if (!status?.deleted) return;
    const before = cohort.groupType;
    cohort.groupType = groupType;
    for (const { process } of this.#operator.runs) process.redrive = undefined;
    const { operation, ended } = this.#operator.start({ ...step, do: 'sync', force: true });
    // Pushes that came after the delete are of the old type. They must be dropped, or else stop the change.
    operation.mayBeRefused = cohort.hasPushSinceDelete;
    if (!((await ended) instanceof Error)) return;
    cohort.content.withdraw(operation);
    cohort.groupType = before;
  }

  async #demandRefusal(cohort: string, options: SyncOptions): Promise<void> {
    const ending = await this.#operator
      .ask((client) => client.sync(cohort, idsOf(EVERYONE), options))
      .catch((error: Error) => error.name);
    demand(
      ending === 'WrongState',
      'outcome',
      () => `A sync with ${JSON.stringify(options)} is not refused.`,
    );
  }

  async #tamper(step: Step): Promise<void> {
    const cohort = this.#oracle.cohortOf(step);
    const status = (await this.#settle()).get(cohort);
    if (!cohort.content.live.number || status?.unfinished) return;
    const { name, groupType, index } = cohort;
    const people = named(step.people);
    for (const [change, some] of [
      ['srem', people & index],
      ['sadd', people & ~index],
    ] as const)
      for (const id of storedIdsOf(some, groupType))
        await this.#stage.send(command(change, `${INDEX}${groupType}:${id}`, name));

    for (const repair of [false, true]) {
      const { added, removed } = await this.#operator.ask((client) => client.verify(name, { repair }));
      const isRight = added === countOf(people & index) && removed === countOf(people & ~index);
      demand(
        isRight,
        'exact',
        () => `With ${show(people)} wrong in ${name}, verify finds +${added} -${removed}.`,
      );
    }
    this.events.push('tamper: repaired');
  }

  /** Expiry and GC take all but the live version, unless a sync has asked to keep more. */
  async #ageOut(before: ReadonlyMap<Cohort, CohortStatus>): Promise<void> {
    await this.#stage.sleep(THREE_DAYS_MS);
    // One GC drops a held version, and the next the pushes that were stored for it.
    if ([...before.values()].some(({ heldVersion }) => heldVersion)) await this.#collectGarbage();
    const statuses = await this.#collectGarbage();
    const keys = await readKeys(this.#stage);
    for (const name of this.#oracle.computed.defined) checkCopies(name, keys, 1);
    for (const [cohort, status] of statuses) {
      const { name, content } = cohort;
      if (content.live.number) await this.#operator.ask((client) => auditLiveVersion(client, cohort));
      if (status.unfinished) continue;
      if (this.#schedule.keepsLong) {
        const isDefined = cohort.operations[0]!.is('sync') && this.#oracle.faults.size === 0;
        const isKept = Boolean(status.previous) === Boolean(before.get(cohort)?.previous);
        demand(
          isKept || !isDefined,
          'history',
          () => `${name} has not kept its previous version for a month.`,
        );
        continue;
      }
      checkCopies(name, keys, content.live.number ? 1 : 0);
      checkAgedOut(name, keys, Boolean(status.inbox?.waiting));
    }
  }
}

function awaitsGc({ unfinished, paused, pins, inbox, erasure, running, behind }: CohortStatus): boolean {
  return Boolean(running || behind || unfinished || pins?.waiting || erasure || (inbox?.waiting && !paused));
}
