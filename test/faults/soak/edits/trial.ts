// One run of one script. A round's edits race under faults, GC then finishes what they left, and the result is judged.
import { setTimeout as sleep } from 'node:timers/promises';
import { CohortSyncError, isError } from '../../../../lib/contract/errors.js';
import type { CohortStatus } from '../../../../lib/contract/status.js';
import type { Push } from '../../../../lib/pushes/schema.js';
import { Eraser } from '../../../../lib/surfaces/client/erasure.js';
import { SHARDS } from '../ground.js';
import { COHORTS, type Cohort, IDS, idsOf, type Members, show } from '../members.js';
import { Violation } from '../oracle.js';
import { PIN_OF } from '../pins.js';
import type { ShardState, Sight } from '../plot.js';
import type { Invoke } from '../saboteur.js';
import type { Fault, Step } from '../schedule.js';
import type { Stage, TrialOptions } from '../stage.js';
import { Wire } from '../wire.js';
import { Caller, isPassing } from './caller.js';
import { exactly, Ledger, type Span } from './ledger.js';
import { type Edit, EVERYONE, type Replacement, type Round, type Script } from './script.js';

const MOST_GC_PASSES = 60;

export class EditTrial {
  readonly #script: Script;
  readonly #stage: Stage;
  readonly #options: TrialOptions;
  readonly #ledgers: Record<Cohort, Ledger> = { a: new Ledger('a'), b: new Ledger('b') };
  /** Pushes that were acknowledged, and invocations that were made, to be repeated later. */
  #sent: Push[] = [];
  #invoked: Invoke[] = [];
  /** Ids whose erasure was asked for, and those of them for which it has succeeded. */
  #listed: Members = 0;
  #erased: Members = 0;
  #saved: ShardState | undefined;
  #hasLost = false;
  #hasFailed = false;
  #clock = 0;

  constructor(script: Script, stage: Stage, options: TrialOptions) {
    this.#script = script;
    this.#stage = stage;
    this.#options = options;
  }

  async play(): Promise<void> {
    for (const { edits, loss, unerase } of this.#script.rounds) {
      if (loss?.kind === 'rewind') this.#saved = await this.#stage.plot.save(Math.floor(loss.dice * SHARDS));
      for (const edit of edits) await this.#stage.start(edit.overlaps, (proceed) => this.#try(edit, proceed));
      await this.#stage.settle();
      if (loss && !this.#hasLost && (await this.#lose(loss.kind, 'a', loss.dice)))
        this.#options.count('faults', loss.kind);
      if (loss && this.#hasLost) await this.#recover(loss);
      await this.#judge();
      if (unerase) await this.#unerase(unerase);
    }
    await this.#deleteAll();
  }

  async #try(edit: Edit, proceed: () => void): Promise<void> {
    const name = `#${++this.#clock}`;
    this.#stage.note(`${name} is ${JSON.stringify({ ...edit, faults: undefined })}`);
    this.#options.count('operations', edit.kind === 'repeat' ? 'push, repeated' : edit.kind);
    try {
      await this.#perform(edit, name, proceed);
    } catch (error) {
      this.#stage.note(`${name} ended: ${String(error)}`);
      const isLeftToGc =
        edit.abandons && (isPassing(error) || (edit.kind === 'erase' && isError(error, 'WrongState')));
      if (isLeftToGc && !this.#hasLost) return;
      if (!this.#hasLost || !(isPassing(error) || error instanceof CohortSyncError)) throw error;
      this.#hasFailed = true;
    }
  }

  async #perform(edit: Edit, name: string, proceed: () => void): Promise<unknown> {
    const { cohort } = edit;
    const ledger = this.#ledgers[cohort];
    if (edit.kind === 'sync' || edit.kind === 'list' || edit.kind === 'rollback --to')
      return this.#replace(edit, name, proceed);
    const caller = this.#caller(name, edit, proceed);
    const pick = <T>(choices: readonly T[]): T | undefined =>
      choices[Math.floor((edit as { dice: number }).dice * choices.length)];

    switch (edit.kind) {
      case 'push': {
        const { add, remove, time, pages } = edit;
        const push = { cohort, key: name, sentAt: time, add: idsOf(add), remove: idsOf(remove) };
        ledger.push(edit, (await this.#send(caller, push, pages)).all);
        return caller.run({ cohort, action: 'apply', automatic: true });
      }
      case 'repeat': {
        const push = pick(this.#sent);
        return push && caller.admin({ operation: 'push', push });
      }
      case 'leftover':
        return pick(this.#invoked)?.(new Wire([], () => this.#stage.detach(this.#look())));
      case 'gc':
        return caller.gc(edit.dice < 0.5);
      case 'erase':
        this.#listed |= edit.members;
        await this.#eraser(caller).erase(idsOf(edit.members));
        this.#erased |= edit.members;
        return this.#look();
      default:
        await caller.admin({
          operation: 'changePins',
          cohort,
          pin: PIN_OF[edit.kind],
          ids: idsOf(edit.members),
        });
        ledger.pin(edit.kind, edit.members);
        return caller.run({ cohort, action: 'edit' });
    }
  }

  async #replace(edit: Edit & Replacement, name: string, proceed: () => void): Promise<unknown> {
    const { cohort } = edit;
    const ledger = this.#ledgers[cohort];
    if (edit.kind === 'list') {
      const caller = this.#caller(name, edit, proceed);
      const push = { cohort, key: name, isList: true, add: idsOf(edit.members), remove: [] };
      ledger.replace(exactly(edit.members), (await this.#send(caller, push, edit.pages)).first);
      return caller.run({ cohort, action: 'apply', automatic: true });
    }
    const from = ++this.#clock;
    let reads: number | undefined;
    const caller = this.#caller(name, { ...edit, abandons: false }, proceed, (step) => {
      if (step === 'Ingest') reads = ++this.#clock;
    });
    if (edit.kind === 'sync') {
      await caller.run({
        cohort,
        action: 'sync',
        force: true,
        source: this.#stage.source(idsOf(edit.members)),
      });
      return ledger.replace(exactly(edit.members), { from, to: reads! });
    }
    const { version, content, gone } = ledger.past[Math.floor(edit.dice * ledger.past.length)]!;
    await caller.run({ cohort, action: 'rollback', to: version });
    // A push that came before it may have been applied, or may still wait.
    return ledger.replace(
      { least: content.least & ~gone, most: content.most & ~gone },
      { from: 0, to: ++this.#clock },
    );
  }

  /** Says when its first page was under way, and when any was. */
  async #send(
    caller: Caller,
    whole: Push,
    numbers: readonly number[],
  ): Promise<Record<'first' | 'all', Span>> {
    const total = Math.max(...numbers);
    const pages = numbers.map((number) => {
      const share = (ids: string[]): string[] => ids.filter((_, at) => at % total === number - 1);
      return { ...whole, add: share(whole.add), remove: share(whole.remove), page: { number, total } };
    });
    const from = ++this.#clock;
    const answered: number[] = [];
    for (const push of pages) {
      await caller.admin({ operation: 'push', push });
      answered.push(++this.#clock);
    }
    this.#sent.push(...pages);
    return { first: { from, to: answered[0]! }, all: { from, to: answered.at(-1)! } };
  }

  async #judge(): Promise<void> {
    const caller = this.#caller('judge');
    const statuses = await this.#rest(caller);
    const sight = await this.#look();
    this.#erased = this.#listed;
    for (const { cohort, state, size, lastChanged } of statuses) {
      const [ledger, { index }] = [this.#ledgers[cohort as Cohort], sight[cohort as Cohort]];
      if (state !== 'live' && state !== 'empty') throw new Violation(`Cohort ${cohort} is ${state}.`);
      ledger.judge(index, this.#erased, false);
      if (size !== idsOf(index).length)
        throw new Violation(`Cohort ${cohort} is said to have ${size} members.`);
      for (const { version, members, gone } of ledger.past)
        await this.#assertChanges(caller, cohort, version, members & ~gone, index, gone);
      ledger.remember(Date.parse(lastChanged!));
    }
    const holding = await this.#stage.plot.keysHolding(idsOf(this.#erased));
    if (holding.length > 0) throw new Violation(`Erased ids are in ${holding.join()}.`);
  }

  /** Has GC finish whatever waits. */
  async #rest(caller: Caller): Promise<CohortStatus[]> {
    for (let pass = 0; ; pass++) {
      const statuses = await caller.admin({ operation: 'status' });
      const busy = statuses.filter(
        ({ paused, running, unfinished, pins, inbox, erasure, damage }) =>
          paused || running || unfinished || pins?.waiting || inbox?.waiting || erasure || damage,
      );
      if (busy.length === 0 || (this.#hasLost && pass === 3)) return statuses;
      if (pass === MOST_GC_PASSES) throw new Violation(`GC does not finish ${JSON.stringify(busy)}`);
      if (pass > 0) await sleep(this.#options.leaseSeconds * 200);
      for (const { cohort } of busy.filter(({ paused }) => paused))
        await caller.admin({ operation: 'setPaused', cohort, paused: false });
      await caller.gc(false).catch((error: unknown) => {
        if (!this.#hasLost) throw error;
      });
    }
  }

  /** Whoever has been erased meanwhile is in no list, unless they have come back. */
  async #assertChanges(
    caller: Caller,
    cohort: string,
    since: number,
    from: Members,
    to: Members,
    gone: Members,
  ): Promise<void> {
    const [joined, left] = await caller.insist(async () => {
      const found: [Members, Members] = [0, 0];
      for await (const batch of caller.changes(cohort, since)) {
        for (const id of batch.joined) found[0] |= 1 << IDS.indexOf(id);
        for (const id of batch.left) found[1] |= 1 << IDS.indexOf(id);
      }
      return found;
    });
    if (joined === (to & ~from) && left === (from & ~to)) return;
    throw new Violation(
      `In cohort ${cohort} since ${since}, ${show(joined)} joined and ${show(left)} left, of ${show(from)} to ${show(to)} (erased: ${show(gone)}).`,
    );
  }

  async #unerase(ids: Members): Promise<void> {
    this.#options.count('operations', 'unerase');
    await this.#eraser(this.#caller('unerase')).unerase(idsOf(ids));
    this.#listed = this.#erased &= ~ids;
    // A page that now has more ids than were stored of it is no repeat.
    this.#sent = this.#sent.filter(({ page }) => page!.total === 1);
  }

  async #lose(kind: NonNullable<Round['loss']>['kind'], cohort: Cohort, dice: number): Promise<boolean> {
    const { plot } = this.#stage;
    this.#hasLost = true;
    if (kind === 'rewind') await plot.rewind(this.#saved!);
    else await plot.lose(kind, cohort, dice);
    return true;
  }

  /** A loss must show, and then the operator does as the manual says. */
  async #recover({ kind }: NonNullable<Round['loss']>): Promise<void> {
    const caller = this.#caller('recover');
    const isNoticeable = kind !== 'rewind' && (kind !== 'flush' || this.#script.cluster);
    if (isNoticeable && !this.#hasFailed) {
      const trusted = (await this.#rest(caller)).filter(
        ({ state, inbox }) => state === 'live' && !inbox?.waiting,
      );
      const sight = await this.#look();
      for (const { cohort } of trusted)
        this.#ledgers[cohort as Cohort].judge(sight[cohort as Cohort].index, this.#listed, true);
    }
    const load = (cohort: Cohort): Promise<unknown> =>
      caller.run({ cohort, action: 'sync', force: true, source: this.#stage.source(IDS) });
    if (isNoticeable || this.#script.cluster) {
      const isRefused = await load('a').then(
        () => false,
        (error: unknown) => isError(error, 'DataDamaged') || Promise.reject(error),
      );
      const returned = (await this.#look()).a.index & this.#erased;
      if (returned && !isRefused) throw new Violation(`The erased ids ${show(returned)} came back.`);
      if (isRefused) this.#options.count('outcomes', 'the list of erased ids was found lost');
    }

    const eraser = this.#eraser(caller);
    // It names the cohorts that need a sync first.
    await eraser
      .restore(undefined, true)
      .catch((error: unknown) => isError(error, 'WrongState') || Promise.reject(error));
    for (const cohort of COHORTS) {
      await load(cohort);
      await caller.admin({ operation: 'changePins', cohort, pin: 'none', ids: [...IDS] });
      await caller.run({ cohort, action: 'edit' });
    }
    if (this.#listed) await eraser.erase(idsOf(this.#listed));
    for (const cohort of COHORTS) this.#ledgers[cohort].forget(EVERYONE & ~this.#listed);
    [this.#hasLost, this.#invoked] = [false, []];
  }

  async #deleteAll(): Promise<void> {
    const caller = this.#caller('end');
    for (const cohort of COHORTS) await caller.run({ cohort, action: 'delete' });
    // Change sets stay while a step that was cut off may still hold its writer lease.
    await sleep(this.#options.leaseSeconds * 1000);
    await caller.gc(true);
    await this.#stage.plot.lose('expired buckets', 'a', 0);
    await this.#stage.plot.lose('expired buckets', 'b', 0);
    await this.#stage.plot.expireSurveys();
    const left = (await this.#stage.plot.keys()).filter(
      (key) => !/:(cohort:.|cohorts|queue|(scheme|erased).*)$/.test(key),
    );
    if (left.length > 0) throw new Violation(`Delete and GC left ${left.length} keys, such as ${left[0]}.`);
  }

  async #look(): Promise<Sight> {
    const erased = this.#erased;
    const sight = await this.#stage.plot.look();
    for (const cohort of COHORTS) {
      const { index } = sight[cohort];
      this.#ledgers[cohort].observe(index);
      if (index & erased && !this.#hasLost)
        throw new Violation(`Cohort ${cohort} has the erased ids ${show(index & erased)}.`);
    }
    return sight;
  }

  #eraser(caller: Caller): Eraser {
    return new Eraser(caller, {}, () => caller.gc(true));
  }

  #caller(
    name: string,
    { cohort = 'a', faults = [] as readonly Fault[], abandons = false }: Partial<Edit> = {},
    proceed = (): void => {},
    onStep?: (step: Step) => void,
  ): Caller {
    const scene = this.#stage.scene({
      proceed,
      damage: (kind, dice) => this.#lose(kind as 'rewind', cohort, dice),
      look: () => this.#look(),
    });
    return new Caller({
      name,
      stage: this.#stage,
      scene,
      faults: new Set(faults),
      settings: { ...this.#script.settings, lease: this.#options.leaseSeconds },
      abandons,
      onStep: (step, invoke) => {
        onStep?.(step);
        this.#invoked.push(invoke);
      },
    });
  }
}
