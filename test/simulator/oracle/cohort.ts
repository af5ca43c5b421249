import { countOf, EVERYONE, type GroupType, type People } from '../people.js';
import type { CohortName } from '../schedule.js';
import { ANYONE, allows, anyOf, type Bounds, exactly, show } from './bounds.js';
import { Content, type MaybeContent } from './content.js';
import type { Operation } from './operation.js';
import { Register } from './register.js';
import { demand } from './violation.js';

/** What readers are told of the live version. */
export interface Description {
  readonly lastModified: number;
  readonly size: number;
}

/** All that the promises allow one cohort to be, worked out without the product's code or its record. */
export class Cohort {
  readonly name: CohortName;
  readonly content = new Content();
  readonly pinnedIn = new Register();
  readonly pinnedOut = new Register();
  readonly paused = new Register();
  readonly operations: Operation[] = [];
  /** Exports that the brake must hold, as a rollback has undone them. */
  readonly rejected = new Set<People>();
  groupType: GroupType;
  /** Who the index says is in it. */
  index: People = 0;
  /** When Redis lost data, or 0. */
  lostAt = 0;
  /** The index may be anything from a loss until a restore, or until a later sync has succeeded. */
  isDamaged = false;
  /** The vault had the content when Redis lost data, so it must come back with no sync. */
  isContentKept = false;
  readonly #erased: Readonly<Record<GroupType, Register>>;

  constructor(name: CohortName, groupType: GroupType, erased: Readonly<Record<GroupType, Register>>) {
    this.name = name;
    this.groupType = groupType;
    this.#erased = erased;
  }

  get erased(): Bounds {
    return this.#erased[this.groupType].read();
  }

  get hasPushSinceDelete(): boolean {
    const deletion = this.operations.findLast((operation) => operation.is('delete') && operation.succeeded);
    return this.operations.some((push) => push.is('push') && push.end > (deletion?.start ?? 0));
  }

  begin(operation: Operation): void {
    const { people } = operation;
    if (this.isDamaged && operation.replacesContent) this.rejected.clear();
    operation.met.rejection = this.rejected.has(people);
    if (operation.is('add', 'remove', 'unpin')) {
      this.pinnedIn.write(operation, people, operation.is('add') ? people : 0, operation.isBrief);
      this.pinnedOut.write(operation, people, operation.is('remove') ? people : 0, operation.isBrief);
    }
    if (operation.is('pause', 'resume'))
      this.paused.write(operation, EVERYONE, operation.is('pause') ? EVERYONE : 0);
    if (operation.is('rollback', 'delete')) this.paused.write(operation.lingering, EVERYONE, EVERYONE);
    if (operation.is('delete'))
      for (const pins of [this.pinnedIn, this.pinnedOut]) pins.write(operation.lingering, EVERYONE, 0);
    if (operation.replacesContent || operation.is('push')) this.content.begin(operation);
  }

  /** Notes what the operations that are running may meet, and what an erasure may take from them. */
  update(): void {
    const [paused, erased] = [this.paused.read(), this.erased.may];
    this.content.doubt(erased);
    for (const pins of [this.pinnedIn, this.pinnedOut]) pins.doubtYes(erased);
    for (const { met } of this.operations.filter(({ end }) => !Number.isFinite(end))) {
      met.pause ||= paused.may !== 0;
      met.noPause ||= paused.must === 0;
      met.damage ||= this.isDamaged;
      met.noVersion ||= this.content.mayLackVersion;
      met.erasure ||= erased !== 0;
    }
  }

  lose(now: number, kept: { decisions: boolean; content: boolean }): void {
    this.isContentKept = kept.content && (this.isContentKept || !this.isDamaged);
    this.lostAt = now;
    this.isDamaged = true;
    this.content.lose(this.isContentKept);
    if (!kept.decisions || this.content.unsettled.some((one) => one.replacesContent && !one.succeeded))
      this.rejected.clear();
    for (const register of [this.pinnedIn, this.pinnedOut, this.paused]) {
      register.forgetSeen();
      if (kept.decisions) continue;
      register.doubtYes(EVERYONE);
      register.doubtNo();
    }
  }

  /** At every moment, each person reads as in some version that may be live or on its way. */
  checkIndex(): void {
    if (this.isDamaged) return;
    const allowed = anyOf(this.content.possibilities().map((content) => this.#membersOf(content)));
    const { name, index, erased } = this;
    demand(
      !(index & erased.must),
      'erased',
      () => `${name} has ${show(index & erased.must)}, who are erased.`,
    );
    demand(allows(allowed, index), 'no flicker', () => `${name} reads ${show(index)}, not ${show(allowed)}.`);
  }

  /** Whatever a loss has left in the index, no write may add someone who is erased or pinned out. */
  checkJoining(people: People): void {
    const barred = people && this.isDamaged ? people & (this.erased.must | this.pinnedOut.read().must) : 0;
    demand(
      !barred,
      'barred',
      () => `${show(barred)} joins ${this.name} after a loss, though erased or pinned out.`,
    );
  }

  seeDescription(description: Description | undefined): void {
    const { versions, live } = this.content;
    const number = description?.lastModified ?? 0;
    if (number === live.number && (description || !live.content || this.isDamaged)) return;
    if (this.isDamaged) return void versions.push({ number, members: this.index, content: ANYONE });

    const { name, index } = this;
    if (description) {
      const newest = Math.max(...versions.slice(versions.findLastIndex(isLoss) + 1).map((old) => old.number));
      demand(
        number > newest,
        'history',
        () => `The lastModified of ${name} fell from ${newest} to ${number}.`,
      );
      const { size } = description;
      demand(
        size === countOf(index),
        'exact',
        () => `${name} has the size ${size}, and reads ${show(index)}.`,
      );
    }
    versions.push({ number, members: index, content: this.explainIndex(description !== undefined) });
    this.liftRejections();
  }

  /** An export that may be live again is no longer rejected. */
  liftRejections(): void {
    const { content = ANYONE } = this.content.live;
    for (const people of this.rejected) if (allows(content, people)) this.rejected.delete(people);
  }

  /** With no move under way, the index equals one whole version. Gives what that version's content may be. */
  explainIndex(hasVersion: boolean): MaybeContent {
    const possible = this.content.possibilities();
    const fitting = possible.filter(
      (content) => Boolean(content) === hasVersion && allows(this.#membersOf(content), this.index),
    );
    demand(fitting.length > 0, 'exact', () => {
      const allowed = possible.map((content) => (content ? show(this.#membersOf(content)) : 'no version'));
      const found = `${show(this.index)} with ${hasVersion ? 'a' : 'no'} live version`;
      return `${this.name} reads ${found}, not ${[...new Set(allowed)].join(' or ')}.`;
    });
    if (!hasVersion) return undefined;
    const { must, may } = anyOf(fitting as Bounds[]);
    const hidden = this.pinnedIn.read().may | this.pinnedOut.read().may | this.erased.may;
    const shown = this.index & ~hidden;
    return { must: (must & hidden) | shown, may: (may & hidden) | shown };
  }

  #membersOf(content: MaybeContent): Bounds {
    if (!content) return exactly(0);
    const [pinnedIn, pinnedOut, erased] = [this.pinnedIn.read(), this.pinnedOut.read(), this.erased];
    return {
      must: (content.must | pinnedIn.must) & ~pinnedOut.may & ~erased.may,
      may: (content.may | pinnedIn.may) & ~pinnedOut.must & ~erased.must,
    };
  }
}

function isLoss({ content }: { content: MaybeContent }): boolean {
  return content?.must === 0 && content.may === EVERYONE;
}
