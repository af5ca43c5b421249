import { EVERYONE, GROUP_TYPES, LETTERS, lettersOf, type People } from './people.js';
import { Random } from './random.js';
import type { Action, Fault, Mishap, Schedule, Step } from './schedule.js';

// biome-ignore format: a table
const ACTIONS: Readonly<Record<Action, number>> = {
  sync: 14, 'dry-run': 1, rollback: 7, delete: 2, pause: 1, resume: 3,
  add: 2, remove: 2, unpin: 1, push: 6, erase: 3, unerase: 1,
  verify: 1, repair: 1, gc: 2, redrive: 0, settle: 3, retype: 1, tamper: 1,
};

const MISHAPS: Readonly<Record<Mishap['kind'], number>> = {
  kill: 6,
  stall: 4,
  disconnect: 2,
  failover: 5,
  rewind: 4,
  full: 1,
  clock: 2,
};

/** About how many writes a step sends, so that most faults and overlaps fall inside it. */
const WRITES: Partial<Record<Action, number>> = { pause: 2, gc: 6, unerase: 8, verify: 30, 'dry-run': 25 };
const USUAL_WRITES = 70;

const SETTINGS: Readonly<Record<string, readonly number[]>> = {
  partitions: [2, 3],
  concurrency: [1],
  maxRefreshes: [1],
  scanCount: [1],
  pipelineSize: [1, 100],
  brakeMinimum: [1],
  keepChanges: [0],
  keepPrevious: [0],
};

export function scheduleFor(seed: number): Schedule {
  return new Generator(seed).schedule();
}

class Generator {
  readonly #seed: number;
  readonly #random: Random;
  readonly #steps: Step[] = [];
  readonly #exports: People[] = [];
  readonly #shards: number;
  readonly #keepsLong: boolean;
  readonly #hasTwoCohorts: boolean;
  /** Most steps are about these few, so that they meet. */
  readonly #favourites: People;

  constructor(seed: number) {
    this.#seed = seed;
    this.#random = new Random(seed);
    this.#shards = this.#random.pick([1, 1, 3]);
    this.#keepsLong = this.#random.chance(0.15);
    this.#hasTwoCohorts = this.#random.chance(0.2);
    this.#favourites = this.#someone() | this.#someone() | this.#someone();
  }

  schedule(): Schedule {
    const random = this.#random;
    this.#add(random.chance(0.9) ? 'sync' : 'push', 0.15);
    for (let left = 3 + random.below(3); left > 0; left--) this.#add(this.#nextAction(), 0.45);
    return {
      seed: this.#seed,
      shards: this.#shards,
      groupType: random.pick(GROUP_TYPES),
      ...(this.#keepsLong && { keepsLong: true }),
      steps: this.#steps,
    };
  }

  /** Some actions mean little unless another has come first. */
  #nextAction(): Action {
    const done = (...actions: Action[]): boolean => this.#steps.some((step) => actions.includes(step.do));
    return this.#random.weighted({
      ...ACTIONS,
      rollback: this.#steps.length > 1 ? 10 : 1,
      redrive: this.#has('kill') || this.#has('stall') ? 8 : 0,
      unerase: done('erase') ? 10 : 0,
      unpin: done('add', 'remove') ? 4 : 0,
      resume: done('pause', 'rollback', 'delete') ? 8 : 0,
      // After a loss, the record may name either group type.
      retype: this.#has('rewind') ? 0 : done('delete') ? 12 : 1,
    });
  }

  #add(action: Action, faultChance: number): void {
    const random = this.#random;
    const cohort = this.#hasTwoCohorts && random.chance(0.4) && { cohort: 'beta' as const };
    const step: Step = { do: action, ...cohort, ...this.#argumentsOf(action) };
    if (['settle', 'retype', 'tamper'].includes(action)) return void this.#steps.push(step);

    const writes = WRITES[action] ?? USUAL_WRITES;
    const faults: Fault[] = [];
    for (let chance = faultChance; random.chance(chance); chance = 0.25)
      faults.push(this.#fault(action, writes, faults));
    this.#steps.push({
      ...step,
      ...(random.chance(0.3) && { settings: this.#settings() }),
      ...(random.chance(0.3) && { overlap: random.below(writes) }),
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
        return random.chance(0.35) ? { back: 1 + random.below(2) } : {};
      case 'push':
        return { people: lettersOf(few), remove: lettersOf(random.below(EVERYONE + 1) & ~few) };
      case 'unerase':
        return { people: this.#steps.findLast((step) => step.do === 'erase')!.people! };
      case 'add':
      case 'remove':
      case 'unpin':
      case 'erase':
      case 'tamper':
        return { people: lettersOf(few) };
      case 'gc':
        return random.chance(0.5) ? { deep: true } : {};
      default:
        return {};
    }
  }

  /** Often one that was loaded before, which the product may take for unchanged or for rolled back. */
  #export(): People {
    const random = this.#random;
    const kind = random.weighted({ fresh: 11, earlier: 6, near: 2, empty: 1 });
    if (kind === 'empty') return 0;
    const earlier = this.#exports.length > 0 && kind !== 'fresh' && random.pick(this.#exports);
    const people = earlier ? earlier ^ (kind === 'near' ? this.#someone() : 0) : 1 + random.below(EVERYONE);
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
    const inIndex = !WRITES[action] && random.chance(0.3);
    const mayRewind =
      !this.#has('rewind') &&
      !beside.some(({ kind }) => kind === 'rewind') &&
      !this.#steps.some((step) => step.do === 'retype');
    return {
      ...this.#mishap(random.weighted({ ...MISHAPS, ...(!mayRewind && { rewind: 0 }) })),
      at: 1 + random.below(inIndex ? 3 : writes),
      ...(inIndex && { inIndex }),
      ...(random.chance(0.6) && { after: true }),
    };
  }

  #mishap(kind: Mishap['kind']): Mishap {
    const random = this.#random;
    if (kind === 'stall' || kind === 'full') return { kind, leases: random.pick([0.5, 1.5, 3]) };
    if (kind === 'clock') return { kind, leases: random.pick([-3, -0.2, 0.2, 3]) };
    if (kind !== 'rewind') return { kind };
    return {
      kind,
      shard: random.below(this.#shards),
      keeps: random.pick([0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.97]),
    };
  }

  #has(kind: Mishap['kind']): boolean {
    return this.#steps.some(({ faults }) => faults?.some((fault) => fault.kind === kind));
  }

  #someone(): People {
    return 1 << this.#random.below(LETTERS.length);
  }
}
