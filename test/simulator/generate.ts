import { EVERYONE, GROUP_TYPES, LETTERS, lettersOf, named, type People } from './people.js';
import { Random } from './random.js';
import type { Action, Fault, Mishap, Schedule, Step } from './schedule.js';

// biome-ignore format: a table
const ACTIONS: Readonly<Record<Action, number>> = {
  sync: 14, 'dry-run': 1, rollback: 7, delete: 2, pause: 1, resume: 3,
  add: 2, remove: 2, unpin: 1, push: 6, erase: 3, unerase: 1,
  verify: 1, repair: 1, gc: 2, redrive: 0, settle: 3, retype: 1, tamper: 1, keeper: 0, stale: 0, compute: 0,
};

/** How schedules begin. Chance alone would seldom reach the states that the longer ones leave. */
const OPENINGS: readonly (readonly Action[])[] = [
  ['sync'],
  ['sync'],
  ['push'],
  ['sync', 'sync'],
  ['sync', 'sync'],
  ['sync', 'sync', 'rollback'],
  ['sync', 'sync', 'push', 'rollback', 'sync'],
  ['sync', 'pause', 'push'],
  ['sync', 'delete', 'push'],
  ['sync', 'remove', 'push', 'erase'],
  ['sync', 'add', 'remove'],
  ['sync', 'erase', 'unerase', 'sync', 'sync'],
];

const REMOTE: readonly Action[] = [
  'rollback',
  'delete',
  'pause',
  'resume',
  'add',
  'remove',
  'unpin',
  'push',
  'erase',
];

const MISHAPS: Readonly<Record<Mishap['kind'], number>> = {
  kill: 6,
  stall: 4,
  disconnect: 2,
  failover: 5,
  rewind: 6,
  full: 1,
  clock: 2,
  away: 0,
};

/** About how many writes a step sends, so that most faults and overlaps fall inside it. */
const WRITES: Partial<Record<Action, number>> = {
  pause: 4,
  keeper: 20,
  gc: 6,
  unerase: 12,
  verify: 50,
  'dry-run': 40,
  rollback: 80,
  delete: 65,
};
const USUAL_WRITES = 105;
const WRITES_AMONG = { index: 3, Plan: 3, Commit: 32, Promote: 12, vault: 16 };

const SETTINGS: Readonly<Record<string, readonly number[]>> = {
  partitions: [2, 3],
  concurrency: [1],
  maxRefreshes: [1],
  maxSources: [1],
  scanCount: [1],
  pipelineSize: [1, 100],
  brakeMinimum: [1],
  keepChanges: [0],
  keepPrevious: [0],
};

export function scheduleFor(seed: number): Schedule {
  // Every fifth seed, so that one can ask for just those.
  return new Generator(seed, seed % 5 === 3).schedule();
}

function mayBeRedriven({ do: action, faults = [] }: Step): boolean {
  const isCutShort = faults.some(({ kind }) => kind === 'kill' || kind === 'stall');
  return isCutShort && ['sync', 'rollback', 'delete'].includes(action);
}

class Generator {
  readonly #seed: number;
  readonly #random: Random;
  readonly #steps: Step[] = [];
  readonly #exports: People[] = [];
  readonly #keepsLong: boolean;
  readonly #hasTwoCohorts: boolean;
  readonly #vault: Schedule['vault'];
  readonly #hasKeepers: boolean;
  /** Most steps are about these few, so that they meet. */
  readonly #favourites: People;

  readonly #computes: boolean;

  constructor(seed: number, computes: boolean) {
    this.#computes = computes;
    this.#seed = seed;
    this.#random = new Random(seed);
    this.#keepsLong = this.#random.chance(0.15);
    this.#hasTwoCohorts = this.#random.chance(0.2) || computes;
    this.#vault = this.#random.pick(['named', 'named', 'named', 'default', 'default', undefined] as const);
    this.#hasKeepers = this.#vault !== undefined && this.#random.chance(0.2);
    this.#favourites = this.#someone() | this.#someone() | this.#someone();
  }

  schedule(): Schedule {
    const random = this.#random;
    const opening = random.pick(OPENINGS);
    if (this.#hasKeepers) this.#add('keeper', 0.5, 0.15);
    if (this.#computes) this.#openWithFormulas();
    else for (const action of opening) this.#add(action, 0.6 / (1 + opening.length), 0.15);
    const length = Math.max(this.#steps.length + 1, (this.#computes ? 6 : 4) + random.below(3));
    while (this.#steps.length < length) this.#add(this.#nextAction(), 0.5, 0.35);
    return {
      seed: this.#seed,
      // One shard is quicker, but if it goes back, all of Redis does.
      shards: random.chance(this.#has('rewind') ? 0.85 : 0.25) ? 3 : 1,
      groupType: random.pick(GROUP_TYPES),
      ...(this.#vault && { vault: this.#vault }),
      ...(this.#keepsLong && { keepsLong: true }),
      ...(this.#computes && { computes: true }),
      steps: this.#steps,
    };
  }

  #openWithFormulas(): void {
    const exportOf = (people: People): string => lettersOf(people | this.#favourites);
    this.#steps.push(
      { do: 'sync', people: exportOf(this.#export()) },
      { do: 'sync', cohort: 'beta', people: exportOf(this.#someone()) },
      { do: 'compute' },
    );
  }

  /** Some actions mean little unless another has come first. */
  #nextAction(): Action {
    const done = (...actions: Action[]): boolean => this.#steps.some((step) => actions.includes(step.do));
    return this.#random.weighted({
      ...ACTIONS,
      rollback:
        this.#steps.filter((step) => step.do === 'sync' || step.do === 'push').length >
        (this.#computes ? 2 : 1)
          ? 10
          : 1,
      keeper: this.#hasKeepers ? 14 : 0,
      stale: this.#vault ? 3 : 0,
      redrive: this.#steps.some(mayBeRedriven) ? 14 : 0,
      unerase: done('erase') ? 10 : 0,
      unpin: done('add', 'remove') ? 4 : 0,
      resume: done('pause', 'rollback', 'delete') ? 8 : 0,
      // After a loss, the record may name either group type.
      retype: this.#has('rewind') ? 0 : done('delete') ? 12 : 1,
      // An input cannot be deleted.
      ...(this.#computes && { delete: 0, retype: 0, compute: 4 }),
    });
  }

  #add(action: Action, faultChance: number, overlapChance: number): void {
    const random = this.#random;
    const cohort = this.#hasTwoCohorts && random.chance(0.4) && { cohort: 'beta' as const };
    const step: Step = { do: action, ...cohort, ...this.#argumentsOf(action) };
    if (['settle', 'retype', 'tamper', 'stale'].includes(action)) return void this.#steps.push(step);

    // The dependants follow in the same process.
    const writes = (WRITES[action] ?? USUAL_WRITES) * (this.#computes ? 3 : 1);
    const faults: Fault[] = [];
    for (let chance = faultChance; random.chance(chance); chance = 0.25)
      faults.push(this.#fault(action, writes, faults));
    this.#steps.push({
      ...step,
      ...(random.chance(0.3) && { settings: this.#settings() }),
      ...(random.chance(overlapChance) && { overlap: random.below(writes) }),
      ...(this.#hasKeepers &&
        this.#vault === 'named' &&
        REMOTE.includes(action) &&
        random.chance(0.6) && { remote: true }),
      ...(faults.length > 0 && { faults }),
    });
  }

  #argumentsOf(action: Action): Partial<Step> {
    const random = this.#random;
    const few = random.below(EVERYONE + 1) & this.#favourites || this.#someone();
    switch (action) {
      case 'sync': {
        const option = random.pick(['automatic', 'automatic', 'force', 'accept', '', '', '', '']);
        return { people: lettersOf(this.#export()), ...(option && { [option]: true }) };
      }
      case 'dry-run':
      case 'retype':
        return { people: lettersOf(this.#export()) };
      case 'rollback':
        return random.chance(0.4) ? { back: 1 + random.below(2) } : {};
      case 'push': {
        // Only the first, as one dated push may rightly overrule another.
        const ahead = !this.#steps.some((step) => step.do === 'push') && [0, 120, 86_400][this.#seed % 3];
        return {
          people: lettersOf(few),
          remove: lettersOf(random.below(EVERYONE + 1) & ~few),
          ...(ahead && { ahead }),
        };
      }
      case 'unerase':
        return { people: this.#steps.findLast((step) => step.do === 'erase')!.people! };
      case 'add':
      case 'remove': {
        const seconds = [0, 1, 1, 30 * 86_400][(this.#seed + this.#steps.length) % 4];
        return { people: lettersOf(few), ...(seconds && { for: seconds }) };
      }
      case 'unpin':
      case 'erase':
      case 'tamper':
        return { people: lettersOf(few) };
      case 'keeper':
        return random.chance(0.6) ? { force: true } : {};
      case 'stale':
        return { back: 1 + random.below(3) };
      case 'gc':
        return random.chance(0.5) ? { deep: true } : {};
      default:
        return {};
    }
  }

  /** Often one that was loaded before, which the product may take for unchanged or for rolled back. */
  #export(): People {
    const random = this.#random;
    const isRevisited = this.#steps.some((step) => step.do === 'rollback' || step.do === 'unerase');
    const erased = named(this.#steps.findLast((step) => step.do === 'erase')?.people);
    const fresh = 1 + random.below(EVERYONE);
    const earlier = random.pick(this.#exports) ?? fresh;
    const choices = { fresh, earlier, near: earlier ^ this.#someone(), sieved: earlier & ~erased, empty: 0 };
    const weights = { fresh: 14, earlier: isRevisited ? 40 : 4, near: 2, sieved: erased ? 30 : 0, empty: 1 };
    // Some stay in an input throughout, so that it shows if that is taken for empty.
    const people = choices[random.weighted(weights)] | (this.#computes ? this.#favourites : 0);
    this.#exports.push(people);
    return people;
  }

  #settings(): Record<string, number> {
    const names = Object.keys(SETTINGS).filter((name) => !(this.#keepsLong && name.startsWith('keep')));
    const chosen = [this.#random.pick(names), this.#random.pick(names)];
    return Object.fromEntries(chosen.map((name) => [name, this.#random.pick(SETTINGS[name]!)]));
  }

  #fault(action: Action, writes: number, beside: readonly Fault[]): Fault {
    const random = this.#random;
    const among =
      this.#vault && random.chance(0.25)
        ? 'vault'
        : writes > 60 &&
          random.chance(0.5) &&
          random.pick(['index', 'index', 'Plan', 'Commit', 'Promote'] as const);
    // A shard that went back would bring back the other group type, or the entries that were tampered with.
    const mayRewind =
      (this.#vault !== undefined || !this.#has('rewind')) &&
      !beside.some(({ kind }) => kind === 'rewind') &&
      !this.#steps.some((step) => step.do === 'retype' || step.do === 'tamper');
    const mishap = this.#mishap(
      random.weighted({
        ...MISHAPS,
        ...(this.#vault && { away: 2, rewind: 10 }),
        ...(among === 'vault' && { kill: 14, disconnect: 0 }),
        ...(!mayRewind && { rewind: 0 }),
      }),
    );
    // A shard that goes back between two steps loses finished work, which no retry would write again.
    if (mishap.kind === 'rewind' && this.#steps.length > 0 && random.chance(0.4)) return { ...mishap, at: 1 };
    return {
      ...mishap,
      at: 1 + random.below(among ? WRITES_AMONG[among] * (this.#computes ? 3 : 1) : writes),
      ...(among && { among }),
      ...(random.chance(0.6) && { after: true }),
    };
  }

  #mishap(kind: Mishap['kind']): Mishap {
    const random = this.#random;
    if (kind === 'stall' || kind === 'full' || kind === 'away')
      return { kind, leases: random.pick([0.5, 1.5, 3]) };
    if (kind === 'clock') return { kind, leases: random.pick([-3, -0.2, 0.2, 3]) };
    if (kind !== 'rewind') return { kind };
    return {
      kind,
      shard: random.pick([0, 1, 2, 'each'] as const),
      loses: random.pick([1, 2, 3, 4, 6, 10, 20, 30, 50, 'all', 'all', 'all', 'all'] as const),
    };
  }

  #has(kind: Mishap['kind']): boolean {
    return this.#steps.some(({ faults }) => faults?.some((fault) => fault.kind === kind));
  }

  #someone(): People {
    return 1 << this.#random.below(LETTERS.length);
  }
}
