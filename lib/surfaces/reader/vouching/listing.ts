// Which questions one shard's index can answer, given the standing of each cohort there.
import { CohortSyncError, quoted } from '../../../contract/errors.js';
import { type IdScheme, NO_SCHEME } from '../../../contract/id-scheme.js';
import { isSameLayout, layoutProblem } from '../../../contract/layout.js';
import type { Standing } from '../../../core/standing.js';
import type { Keys } from '../../../store/keys.js';

const NAMED_AT_MOST = 5;

export interface Question {
  readonly groupType: string;
  /** Absent when all of an id's cohorts are asked for. */
  readonly cohort?: string | undefined;
  /** Present if the id is a hash already, as `export` prints them. */
  readonly hashedIn?: IdScheme | undefined;
}

/** The cohorts of one group type, by state. */
type Group = Partial<Record<Standing['state'], Standing[]>>;

export class Listing {
  readonly standings: ReadonlyMap<string, Standing>;
  readonly #keys: Keys;
  /** Only the cohorts in the reader's layout. */
  readonly #all: Group = {};
  readonly #types = new Map<string | undefined, Group>();
  /** By their lower case, the group types that have a cohort which is not deleted. */
  readonly #spellings = new Map<string, Set<string>>();

  constructor(keys: Keys, standings: readonly Standing[]) {
    this.#keys = keys;
    this.standings = new Map(standings.map((standing) => [standing.cohort, standing]));
    for (const standing of standings.filter((it) => this.#isInReach(it))) {
      const { groupType, state } = standing;
      const group = this.#types.get(groupType) ?? {};
      this.#types.set(groupType, group);
      for (const list of [this.#all, group]) (list[state] ??= []).push(standing);
      if (groupType === undefined || state === 'deleted' || state === 'absent') continue;
      const lower = groupType.toLowerCase();
      this.#spellings.set(lower, (this.#spellings.get(lower) ?? new Set<string>()).add(groupType));
    }
  }

  /** Undefined if the listing has no cohort of that type to tell it. */
  schemeOf(groupType: string): IdScheme | undefined {
    const { ready, deleted, absent } = this.#types.get(groupType) ?? {};
    const standing = (ready ?? deleted ?? absent)?.[0];
    return standing && (standing.idScheme ?? NO_SCHEME);
  }

  hasReady(groupType: string): boolean {
    return this.#types.get(groupType)?.ready !== undefined;
  }

  /** Whether the answer rests on cohorts that the host of the index keeps, and we do not. */
  restsOnHost({ cohort }: Question): boolean {
    if (!this.#keys.hostedIndex) return false;
    if (cohort === undefined) return !isLoaded(this.#all);
    const standing = this.standings.get(cohort);
    return !standing || !this.#isInReach(standing) || ['proxy', 'unloaded'].includes(standing.state);
  }

  /** Why the index cannot be believed about this. Where it `restsOnHost`, the host has yet to be asked. */
  doubtAbout(question: Question): string | undefined {
    const { groupType, cohort } = question;
    const lost = cohort === undefined ? this.#lostAmong(groupType) : undefined;
    if (lost) return lostMessage(lost);
    if (!this.restsOnHost(question)) {
      const doubt = cohort === undefined ? this.#doubtAboutType(groupType) : this.doubtAboutCohort(cohort);
      if (doubt) return doubt;
    }
    const spellings = this.#spellings.get(groupType.toLowerCase());
    if (!spellings || spellings.has(groupType)) return undefined;
    return `There is no group type ${quoted(groupType)}. Did you mean ${quoted([...spellings][0]!)}? Letter case matters.`;
  }

  doubtAboutCohort(cohort: string): string | undefined {
    const standing = this.standings.get(cohort);
    if (!standing) return this.standings.size === 0 ? this.#nothingHere() : unknownMessage(cohort);
    if (!this.#isInReach(standing)) return layoutProblem(cohort, standing.layout);
    if (standing.state === 'lost') return lostMessage([standing]);
    return standing.state === 'unloaded' ? unloadedMessage([standing]) : undefined;
  }

  /** Until some cohort is loaded, a restore may not have listed them all. */
  doubtAboutPrefix(): string | undefined {
    const { lost, unloaded } = this.#all;
    if (isLoaded(this.#all)) return undefined;
    if (lost) return lostMessage(lost);
    if (unloaded) return unloadedMessage(unloaded);
    const elsewhere = [...this.standings.values()].find((standing) => !this.#isInReach(standing));
    return elsewhere ? layoutProblem(elsewhere.cohort, elsewhere.layout) : this.#nothingHere();
  }

  /** A new cohort beside loaded ones is no cause for doubt, or adding one would be an outage. */
  #doubtAboutType(groupType: string): string | undefined {
    const group = this.#types.get(groupType);
    if (group?.unloaded && !isLoaded(group) && !this.#keys.hostedIndex)
      return unloadedMessage(group.unloaded);
    return this.doubtAboutPrefix();
  }

  #lostAmong(groupType: string): Standing[] | undefined {
    return this.#types.get(groupType)?.lost ?? this.#types.get(undefined)?.lost;
  }

  #isInReach({ groupType, layout }: Standing): boolean {
    return groupType === undefined || isSameLayout(layout, this.#keys.hostedIndex?.layout);
  }

  #nothingHere(): string {
    return (
      `No cohort has been synced under the prefix ${quoted(this.#keys.prefix)}, or Redis has lost its data. ` +
      'Check the prefix and the address, or sync a cohort.'
    );
  }
}

export function cannotTell(doubt: string): CohortSyncError {
  return new CohortSyncError('CannotTell', doubt);
}

export function unknownMessage(cohort: string): string {
  return `There is no cohort ${quoted(cohort)}. Check its name and the prefix, or sync it first.`;
}

function isLoaded({ ready, deleted }: Group): boolean {
  return ready !== undefined || deleted !== undefined;
}

export function lostMessage(lost: readonly Pick<Standing, 'cohort'>[]): string {
  const them = lost.length === 1 ? 'it' : 'them';
  return (
    `Redis has lost members of ${namesOf(lost)}. Unless a restore or a rebuild is under way, sync ${them}, ` +
    `or delete ${them} if no longer needed.`
  );
}

function unloadedMessage(unloaded: readonly Standing[]): string {
  const verb = unloaded.length === 1 ? 'is' : 'are';
  return `The ${namesOf(unloaded)} ${verb} not yet loaded. Wait for the first sync to end, or see "cohort-sync status".`;
}

function namesOf(standings: readonly Pick<Standing, 'cohort'>[]): string {
  const names = standings.map(({ cohort }) => cohort).sort();
  const more = names.length > NAMED_AT_MOST ? ` and ${names.length - NAMED_AT_MOST} more` : '';
  return `${names.length === 1 ? 'cohort' : 'cohorts'} ${names.slice(0, NAMED_AT_MOST).map(quoted).join(', ')}${more}`;
}
