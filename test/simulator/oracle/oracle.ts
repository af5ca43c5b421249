import { EVERYONE, GROUP_TYPES, type GroupType, named, type People } from '../people.js';
import type { Result } from '../product.js';
import { COHORTS, type CohortName, type Fault, type Schedule, type Step } from '../schedule.js';
import { Cohort } from './cohort.js';
import { Computed } from './computed.js';
import { type Ending, judgeEnding } from './endings.js';
import { Operation } from './operation.js';
import { Register } from './register.js';

/**
 * Follows what was asked for and what was answered, and so knows what each cohort may be. An operation that
 * is running or has failed may have taken effect. One that has succeeded has, and overrules those before it.
 */
export class Oracle {
  readonly cohorts: Readonly<Record<CohortName, Cohort>>;
  readonly computed: Computed;
  readonly erased: Readonly<Record<GroupType, Register>> = { User: new Register(), Hashed: new Register() };
  /** The kinds of fault that have struck. */
  readonly faults = new Set<Fault['kind']>();
  /** Those whom anyone has tried to erase. */
  everErased: People = 0;
  /** A keeper has run, so a refresh may have been answered before it was kept. */
  hasHadKeeper = false;
  readonly vault: Schedule['vault'];
  #ticks = 0;

  constructor({ groupType, vault }: Schedule) {
    this.vault = vault;
    this.computed = new Computed(this, vault);
    const [alpha, beta] = COHORTS.map((name) => new Cohort(name, groupType, this.erased));
    this.cohorts = { alpha: alpha!, beta: beta! };
  }

  cohortOf({ cohort = 'alpha' }: Pick<Step, 'cohort'>): Cohort {
    return this.cohorts[cohort];
  }

  get hasInputs(): boolean {
    return Object.values(this.cohorts).every(({ content }) => content.live.number > 0);
  }

  tick(): number {
    return ++this.#ticks;
  }

  begin(step: Step, details: Partial<Pick<Operation, 'to' | 'accept' | 'heldAt'>> = {}): Operation {
    const operation = Object.assign(new Operation(step, this.tick()), details);
    const cohort = this.cohortOf(step);
    const { people } = operation;
    if (operation.is('erase', 'unerase')) {
      this.erased[cohort.groupType].write(operation, people, operation.is('erase') ? people : 0);
      this.everErased |= people;
    }
    cohort.operations.push(operation);
    cohort.begin(operation);
    if (this.vault === 'default' && operation.is('sync')) cohort.isContentKept &&= this.#keepsContent(cohort);
    this.#update();
    return operation;
  }

  /** A redrive finishes its work, or if that is done or a newer request has succeeded since, changes nothing. */
  beginRedrive(original: Operation): Operation {
    const { step, to, accept, heldAt, requested } = original;
    const operation = Object.assign(new Operation(step, this.tick()), { to, accept, heldAt, requested });
    operation.isRedrive = true;
    Object.assign(operation.met, original.met);
    const cohort = this.cohortOf(step);
    operation.pushedSince = original.pushedSince;
    for (const push of cohort.operations.filter((other) => other.is('push') && other.end > original.start))
      operation.pushedSince |= push.people | named(push.step.remove);
    const isOverruled = cohort.operations.some(
      (newer) => newer.replacesContent && newer.succeeded && !newer.step.automatic && newer.start > requested,
    );
    cohort.operations.push(operation);
    if (!isOverruled && !cohort.content.hasRolledBack(original)) cohort.begin(operation);
    this.#update();
    return operation;
  }

  /** The operation has started its request, which a push does once its ids are in the inbox. */
  noteRequest(operation: Operation): void {
    operation.requested = Math.min(operation.requested, this.tick());
    operation.isStored =
      operation.is('push') && (!operation.met.damage || this.cohortOf(operation.step).isContentKept);
  }

  end(operation: Operation, ending: Ending): void {
    const cohort = this.cohortOf(operation.step);
    operation.end = this.tick();
    if (ending !== 'killed') judgeEnding(this, cohort, operation, ending);
    if (ending !== 'killed' && !(ending instanceof Error)) this.#takeEffect(cohort, operation, ending);
    // It is applied, and while the vault is away no loss comes before GC has kept it. A dated push is only stored.
    const { remote, ahead } = operation.step;
    const isApplied = !remote && !ahead && cohort.lostAt < operation.start;
    if (ending instanceof Error && ending.name === 'NotKept' && isApplied)
      this.#takeEffect(cohort, operation, {});
    this.#update();
    for (const each of Object.values(this.cohorts)) each.checkIndex();
  }

  struck({ kind }: Fault): void {
    this.faults.add(kind);
    if (kind !== 'rewind') return;
    this.computed.lose();
    for (const cohort of Object.values(this.cohorts))
      cohort.lose(this.tick(), { decisions: this.vault !== undefined, content: this.#keepsContent(cohort) });
    for (const groupType of this.vault ? [] : GROUP_TYPES) {
      this.erased[groupType].doubtNo();
      this.erased[groupType].doubtYes(EVERYONE);
    }
    this.#update();
  }

  /** A refresh is no decision. Where members are kept at all, a keeper keeps them later, or with the next decision. */
  #keepsContent({ operations, content }: Cohort): boolean {
    const mayBeUnkept = (sync: Operation): boolean =>
      sync.is('sync') &&
      !operations.some(
        (later) => later.is('add', 'remove', 'pause', 'resume') && later.succeeded && later.start > sync.end,
      );
    if (!this.vault || (this.hasHadKeeper && content.unsettled.some(mayBeUnkept))) return false;
    if (this.vault === 'named') return true;
    const newestDelete = operations.findLast((one) => one.is('delete'));
    const isPushed = operations.some(
      (one) => one.is('push') && one.succeeded && one.start > (newestDelete?.lingering.end ?? 0),
    );
    return (
      isPushed ||
      operations.every((one) => !one.is('sync') || (newestDelete?.succeeded && one.end < newestDelete.start))
    );
  }

  #takeEffect(cohort: Cohort, operation: Operation, { outcome }: Partial<Result>): void {
    const { met, step } = operation;
    const isDone = outcome === undefined || outcome === 'promoted' || outcome === 'unchanged';
    const spansLoss = cohort.lostAt > operation.start;
    // A redrive may only repeat what its execution found long ago.
    if (operation.isRedrive) return;
    const isKept =
      this.vault !== undefined &&
      (operation.is('push', 'rollback', 'delete') ? cohort.isContentKept : !operation.is('sync'));
    if (spansLoss && !isKept) return;
    if (outcome === 'held') cohort.content.withdraw(operation);
    const heals = operation.is('sync') && !step.automatic;
    operation.succeeded = isDone && !(operation.is('push') && met.pause) && (heals || isKept || !met.damage);
    if (operation.succeeded && heals) cohort.isDamaged = false;
  }

  #update(): void {
    for (const cohort of Object.values(this.cohorts)) cohort.update();
  }
}
