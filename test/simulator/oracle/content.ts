import { named, type People } from '../people.js';
import { ANYONE, type Bounds, doubting, mayEqual, surelyEqual } from './bounds.js';
import type { Operation } from './operation.js';
import { Register } from './register.js';

/** Undefined is no version at all, which is not an empty one. */
export type MaybeContent = Bounds | undefined;

/** A version that was seen to be live. A deletion counts as one with no content. */
export interface Version {
  /** Its `lastModified`. */
  readonly number: number;
  readonly members: People;
  content: MaybeContent;
  /** The export that it was made from, if that is sure. */
  exported?: People;
}

/**
 * What a cohort's exports, pushes, rollbacks and deletes may have made of it, before pins and erasures.
 * Each possibility is one whole content, with the pushes that may have come on top of it.
 */
export class Content {
  readonly versions: Version[] = [{ number: 0, members: 0, content: undefined }];
  /** As it was when the cohort was last seen at rest. */
  #settled: MaybeContent;
  /** Those since then, with the pushes that were still waiting. */
  #operations: Operation[] = [];
  /** For each operation, the people whom an erasure may have taken out of what it brought. */
  readonly #doubts = new Map<Operation, People>();
  /** For each rollback, the versions that were live before it and that it may find as the previous one. */
  readonly #previous = new Map<Operation, { choices: Version[]; oldest: number; live: Version }>();

  get live(): Version {
    return this.versions.at(-1)!;
  }

  get mayLackVersion(): boolean {
    return !this.live.content || this.#operations.some((operation) => operation.is('delete'));
  }

  /** Those that may have changed it since it was last at rest. */
  get unsettled(): readonly Operation[] {
    return this.#operations;
  }

  /** Its index is whole again, after a loss. */
  seeRestored(members: People): void {
    this.versions.push({ ...this.versions.pop()!, members });
  }

  begin(operation: Operation): void {
    this.#operations.push(operation);
    if (!operation.is('rollback')) return;
    const choices = this.#previousChoices();
    const oldest = this.versions.indexOf(choices.at(-1) ?? this.live);
    this.#previous.set(operation, { choices, oldest, live: this.live });
  }

  /** For an operation that has surely changed nothing. */
  withdraw(operation: Operation): void {
    this.#operations = this.#operations.filter((other) => other !== operation);
  }

  doubt(people: People): void {
    for (const operation of this.#operations)
      this.#doubts.set(operation, (this.#doubts.get(operation) ?? 0) | people);
    for (const version of this.versions) version.content &&= doubting(version.content, people);
    this.#settled &&= doubting(this.#settled, people);
  }

  /** After a loss, the record may name any version that there ever was, or one that was never live. */
  lose(keepsPushes: boolean): void {
    this.versions.push({ ...this.live, number: 0, content: ANYONE });
    for (const push of this.#pushes) push.isStored &&= keepsPushes;
    for (const previous of this.#previous.values()) previous.choices.push(this.live);
  }

  /** A failover can undo the latest promotion, if nobody has waited for it yet. */
  forgetAfter(number: number): void {
    if (this.live.number !== number && this.versions.at(-2)?.number === number) this.versions.pop();
  }

  possibilities(): MaybeContent[] {
    const bases = this.#operations.filter((operation) => operation.replacesContent);
    const isOverruled = (older: Operation): boolean =>
      bases.some(
        (newer) =>
          newer.succeeded &&
          (newer.step.automatic ? older.end : Math.min(older.requested, older.end)) < newer.start,
      );
    return [
      ...(bases.some(({ succeeded }) => succeeded) ? [] : this.#withPushes(this.#settled)),
      ...bases
        .filter((base) => !isOverruled(base))
        .flatMap((base) => this.contentsOf(base).flatMap((content) => this.#withPushes(content, base))),
    ];
  }

  /** What a sync, a rollback or a delete may bring. */
  contentsOf(base: Operation): MaybeContent[] {
    const { people, pushedSince } = base;
    const exported = { must: people & ~pushedSince, may: people | pushedSince };
    if (base.is('sync')) return [doubting(exported, this.#doubts.get(base) ?? 0)];
    if (base.is('delete')) return [undefined];
    const { choices, oldest } = this.#previous.get(base)!;
    // Beside other changes, it may undo any of them, or a move that is unfinished.
    const undone = this.ranAlone(base) ? choices : this.versions.slice(oldest);
    const targets = base.to === undefined ? undone : this.versions.filter(({ number }) => number === base.to);
    return targets.map(({ content }) => content);
  }

  /** Whether every other change of content had succeeded before it began, or began after it had. */
  ranAlone(operation: Operation): boolean {
    const precedes = (a: Operation, b: Operation): boolean => a.succeeded && a.end < b.start;
    return this.#operations.every(
      (other) => other === operation || precedes(other, operation) || precedes(operation, other),
    );
  }

  /** Whether a rollback that was cut short has surely been promoted. */
  hasRolledBack(operation: Operation): boolean {
    const { live = this.live } = this.#previous.get(operation) ?? {};
    const isChanged = live.content && this.live.content && !mayEqual(live.content, this.live.content);
    return Boolean(isChanged) && this.#operations.includes(operation) && this.ranAlone(operation);
  }

  /** No push waits any more. So each that was stored has been applied, unless something may have dropped it. */
  emptyInbox(): void {
    for (const push of this.#pushes) push.succeeded ||= this.#isSurelyKept(push);
  }

  /** The cohort is at rest, and has this content. */
  settle(content: MaybeContent, pushesWait: boolean): void {
    const waiting = pushesWait ? this.#pushes.filter(({ succeeded }) => !succeeded) : [];
    for (const push of waiting) push.isStored = this.#isSurelyKept(push);
    this.#operations = waiting;
    this.#settled = this.live.content = content;
  }

  get #pushes(): Operation[] {
    return this.#operations.filter((operation) => operation.is('push'));
  }

  #isSurelyKept(push: Operation): boolean {
    const threatens = (other: Operation): boolean =>
      (other.replacesContent || other.succeeded) &&
      (other.is('delete') ? other.lingering : other).end > push.start;
    return push.isStored && !this.#operations.some((other) => other !== push && threatens(other));
  }

  #withPushes(content: MaybeContent, base?: Operation): MaybeContent[] {
    // A sync or a delete drops all that was pushed before it. A rollback undoes only what was applied.
    const pushes = this.#pushes.filter(
      ({ end, succeeded }) =>
        !(base && end < (base.heldAt ?? base.start) && (succeeded || !base.is('rollback'))),
    );
    if (pushes.length === 0) return [content];

    const register = new Register(content);
    let isCreated = content !== undefined;
    for (const push of pushes) {
      const succeeded = push.succeeded && push.start > (base?.end ?? 0);
      const { start, end, people, step } = push;
      register.write({ start, end, succeeded }, people | named(step.remove), people);
      register.doubtYes(this.#doubts.get(push) ?? 0);
      isCreated ||= succeeded && (people & ~(this.#doubts.get(push) ?? 0)) !== 0;
    }
    return isCreated ? [register.read()] : [undefined, register.read()];
  }

  /** The previous version is the newest whose content differs from the live one's, which may be in doubt. */
  #previousChoices(): Version[] {
    const live = this.live.content;
    const choices: Version[] = [];
    for (const version of live ? this.versions.slice(0, -1).reverse() : []) {
      const { content } = version;
      if (content && surelyEqual(content, live!)) continue;
      choices.push(version);
      if (!content || !mayEqual(content, live!)) break;
    }
    return choices;
  }
}
