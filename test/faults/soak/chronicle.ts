// The versions that were seen to go live, against which the product's history is judged.
import { isError, PASSING_ERRORS } from '../../../lib/contract/errors.js';
import { findChanges } from '../../../lib/history/changes.js';
import { readHistory } from '../../../lib/history/list.js';
import type { HistoryEntry } from '../../../lib/history/schema.js';
import { type Store, type StoreLocation, withStore } from '../../../lib/store/store.js';
import { type Cohort, IDS, type Members, show, sizeOf } from './members.js';
import type { World } from './model.js';
import { Violation } from './oracle.js';

/** What the product says of a cohort's past. */
export interface Account {
  /** Newest first. */
  readonly entries: readonly HistoryEntry[];
  readonly spans: readonly Span[];
}

interface Span {
  readonly since: number;
  readonly version: number;
  readonly joined: Members;
  readonly left: Members;
}

/** What a version may have held. More than one answer is left only where the index did not tell. */
interface Seen {
  members: readonly Members[];
  readonly contents: readonly Members[];
}

export class Chronicle {
  readonly #cohort: Cohort;
  readonly #seen = new Map<number, Seen>([[0, { members: [0], contents: [] }]]);
  /** The versions since the cohort was last seen with none, oldest first. */
  #line: number[] = [];

  constructor(cohort: Cohort) {
    this.#cohort = cohort;
  }

  get versions(): number[] {
    return [...this.#seen.keys()].slice(1);
  }

  contentsOf(version: number): readonly Members[] {
    return this.#seen.get(version)?.contents ?? [];
  }

  isSinceLastDelete(version: number): boolean {
    return this.#line.includes(version);
  }

  /** There is a look between a promotion and the next move's first write, so that look finds the new members. */
  note(version: number | undefined, index: Members, worlds: readonly World[]): void {
    if (version === undefined) this.#line = [];
    if (version === undefined || this.#seen.has(version)) return;
    const fitting = worlds.filter(
      ({ live, members, damaged }) => live !== undefined && (damaged || members === index),
    );
    if (fitting.length === 0) this.#fail(`version ${version} went live with ${show(index)}`);
    this.#seen.set(version, {
      members: [...new Set(fitting.map(({ members }) => members))],
      contents: [...new Set(fitting.map(({ live }) => live!))],
    });
    this.#line.push(version);
  }

  /** All that is reported went live, and each net change turns its one version into the other. */
  judge({ entries, spans }: Account): void {
    for (const { version, size } of entries)
      this.#narrow(version, (members) => sizeOf(members) === size, `history gives it ${size} members`);
    for (const { since, version, joined, left } of spans) {
      const claim = `from ${since} to ${version}, ${show(joined)} joined and ${show(left)} left`;
      const fits = (from: Members, to: Members): boolean => joined === (to & ~from) && left === (from & ~to);
      this.#narrow(since, (from) => this.#membersOf(version).some((to) => fits(from, to)), claim);
      this.#narrow(version, (to) => this.#membersOf(since).some((from) => fits(from, to)), claim);
    }
  }

  /** For a cohort that has lost nothing. With `inReach`, none of its change sets has had to give way either. */
  assertComplete({ entries, spans }: Account, inReach: boolean): void {
    const listed = entries.map(({ version }) => version).reverse();
    if (listed.join() !== this.#line.join())
      this.#fail(`history lists [${listed.join()}], and not [${this.#line.join()}]`);
    if (!inReach) return;
    for (const [at, { version, added, removed }] of entries.toReversed().entries()) {
      if (!spans.some(({ since }) => since === version)) this.#fail(`version ${version} is out of reach`);
      const [from, to] = [this.#membersOf(listed[at - 1] ?? 0)[0]!, this.#membersOf(version)[0]!];
      if (added !== sizeOf(to & ~from) || removed !== sizeOf(from & ~to))
        this.#fail(`history says +${added} -${removed} of version ${version}`);
    }
  }

  #membersOf(version: number): readonly Members[] {
    return (
      this.#seen.get(version)?.members ?? this.#fail(`version ${version} is reported and never went live`)
    );
  }

  #narrow(version: number, fits: (members: Members) => boolean, claim: string): void {
    const before = this.#membersOf(version);
    if (!before.some(fits))
      this.#fail(`version ${version} held ${before.map(show).join(' or ')}, but ${claim}`);
    this.#seen.get(version)!.members = before.filter(fits);
  }

  #fail(fact: string): never {
    throw new Violation(`In cohort ${this.#cohort}, ${fact}.`);
  }
}

/** The changes up to the live version, or with `everyPair`, between any two. Undefined if there is no answer. */
export function readAccount(
  location: StoreLocation,
  cohort: Cohort,
  everyPair: boolean,
): Promise<Account | undefined> {
  return withStore(location, async (store) => {
    const entries = await readHistory(store, cohort);
    const versions = entries.filter(({ inReach }) => inReach).map(({ version }) => version);
    const pairs = versions
      .slice(0, everyPair ? undefined : 1)
      .flatMap((until, at) => [...versions.slice(at), 0].map((since) => [since, until] as const));
    const spans = await Promise.all(pairs.map(([since, until]) => readSpan(store, cohort, since, until)));
    return { entries, spans: spans.flat() };
  }).catch((error: unknown) => {
    if (!isError(error, 'WrongState', ...PASSING_ERRORS)) throw error;
    return undefined;
  });
}

/** None if the product refuses, which `assertComplete` holds against it. */
async function readSpan(store: Store, cohort: Cohort, since: number, until: number): Promise<Span[]> {
  const span = { since, version: until, joined: 0, left: 0 };
  try {
    for await (const batch of (await findChanges(store, cohort, since, until)).read()) {
      for (const change of ['joined', 'left'] as const) {
        for (const id of batch[change]) {
          const bit = 1 << IDS.indexOf(id);
          if (!IDS.includes(id) || span[change] & bit)
            throw new Violation(`${id} has ${change} once too often.`);
          span[change] |= bit;
        }
      }
    }
    return [span];
  } catch (error) {
    if (!isError(error, 'HistoryTooShort', 'DataDamaged', 'WrongState')) throw error;
    return [];
  }
}
