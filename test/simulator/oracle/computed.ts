// What the computed cohorts may be, worked out from the versions of their inputs that readers have seen.
import { countOf, EVERYONE, named, type People, withStoredIds } from '../people.js';
import type { CohortClient } from '../product.js';
import type { Schedule } from '../schedule.js';
import { allows, anyOf, type Bounds, exactly, show } from './bounds.js';
import type { Cohort } from './cohort.js';
import type { Oracle } from './oracle.js';
import { demand } from './violation.js';

/** A chain that is also a diamond. Inputs come first. */
export const FORMULAS = {
  rest: { allOf: ['alpha'], noneOf: ['beta'] },
  either: { anyOf: ['rest', 'beta'] },
} as const;
export type ComputedName = keyof typeof FORMULAS;
export const COMPUTED = Object.keys(FORMULAS) as ComputedName[];

export class Computed {
  /** Who the index says is in each. */
  readonly index: Record<ComputedName, People> = { rest: 0, either: 0 };
  /** Those whose formula has been answered for, and cannot have been lost. */
  readonly defined = new Set<ComputedName>();
  mayHaveUnansweredSync = false;
  readonly #oracle: Oracle;
  readonly #vault: Schedule['vault'];
  /** How many versions of each input came before the live one when all was last at rest. */
  readonly #passed = new Map<Cohort, number>();
  #hasLoss = false;

  constructor(oracle: Oracle, vault: Schedule['vault']) {
    this.#oracle = oracle;
    this.#vault = vault;
  }

  lose(): void {
    this.#hasLoss = true;
    if (!this.#vault) this.defined.clear();
  }

  /** `isUndoing` says that a fault made this change, and not the product. */
  see(name: ComputedName, person: People, isMember: boolean, isUndoing: boolean): void {
    const before = this.index[name];
    this.index[name] = (before & ~person) | (isMember ? person : 0);
    if (isUndoing || before === this.index[name]) return;
    const { must, may } = this.#allowed()[name];
    demand(
      isMember ? may & person : !(must & person),
      this.#hasLoss ? 'barred' : 'no flicker',
      () =>
        `${show(person)} ${isMember ? 'joins' : 'leaves'} ${name}, which should be ${show({ must, may })}.`,
    );
  }

  /** With nothing under way, each equals its formula of the live versions. */
  checkFollowed(): void {
    const { alpha, beta } = this.#oracle.cohorts;
    const expected = formulasOf(exactly(alpha.content.live.members), exactly(beta.content.live.members));
    for (const name of this.defined) {
      const index = this.index[name];
      demand(
        allows(expected[name], index),
        'followed',
        () => `${name} reads ${show(index)}, not ${show(expected[name])}.`,
      );
    }
  }

  async audit(client: CohortClient): Promise<void> {
    this.checkFollowed();
    for (const name of this.defined) {
      const status = await client.status(name);
      // As for any cohort, a sync that was cut short shows until the next one.
      const wasCutShort =
        this.mayHaveUnansweredSync && status.lastError && !status.unfinished && !status.damage;
      const isSound = (['live', 'empty'].includes(status.state) || wasCutShort) && !status.behind;
      demand(isSound, 'recovery', () => `${name} does not recover: ${JSON.stringify(status)}`);
      const ids: string[] = [];
      for await (const batch of client.export(name)) ids.push(...batch);
      const stored = withStoredIds(ids, this.#oracle.cohorts.alpha.groupType);
      const isWhole = stored === this.index[name] && status.size === countOf(stored);
      demand(
        isWhole,
        'live version',
        () => `${name} exports ${show(stored)}, not ${show(this.index[name])}.`,
      );
    }
    this.#hasLoss = false;
    for (const cohort of Object.values(this.#oracle.cohorts))
      this.#passed.set(cohort, cohort.content.versions.length - 1);
  }

  #allowed(): Record<ComputedName, Bounds> {
    const { alpha, beta } = this.#oracle.cohorts;
    const { rest, either } = formulasOf(this.#boundsOf(alpha), this.#boundsOf(beta), this.#hasLoss);
    // An erasure reaches a computed cohort by itself.
    const sieved = ({ must, may }: Bounds): Bounds => ({
      must: this.#hasLoss ? 0 : must & ~this.#oracle.everErased,
      may: may & ~alpha.erased.must,
    });
    return { rest: sieved(rest), either: sieved(either) };
  }

  #boundsOf(cohort: Cohort): Bounds {
    const versions = cohort.content.versions.slice(this.#passed.get(cohort) ?? 0);
    if (!this.#hasLoss)
      return anyOf(versions.filter(({ number }) => number > 0).map(({ members }) => exactly(members)));
    // Readers have seen a damaged index. What is left is that a lost input must not count as lacking anyone whom
    // all its versions had. Where its members are not kept, a push may rightly begin it anew.
    let must = EVERYONE & ~this.#oracle.everErased;
    for (const { people, step } of cohort.operations) {
      if (step.do === 'sync' || (step.do === 'push' && this.#vault !== 'named')) must &= people;
      if (step.do === 'remove') must &= ~people;
      must &= ~named(step.remove);
    }
    return { must, may: EVERYONE };
  }
}

function formulasOf(alpha: Bounds, beta: Bounds, mayBeStuck = false): Record<ComputedName, Bounds> {
  const rest = { must: alpha.must & ~beta.may, may: alpha.may & ~beta.must };
  // Someone who moves between `rest` and `beta` stays in `either`, unless a loss keeps `rest` from following.
  const { must, may } = mayBeStuck ? rest : alpha;
  return { rest, either: { must: must | beta.must, may: may | beta.may } };
}
