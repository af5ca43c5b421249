import { COMPUTED } from './oracle/computed.js';
import type { Oracle } from './oracle/oracle.js';
import { demand } from './oracle/violation.js';
import { EVERYONE, GROUP_TYPES, type GroupType, type People, storedIdsOf } from './people.js';
import { type Command, command } from './product.js';
import { COHORTS, type Fault } from './schedule.js';
import type { Watcher } from './stage.js';
import { INDEX, isWrite, keysOf, PREFIX, type Words } from './wire.js';

/** Every key that the index may have. */
const ENTRIES = new Map<string, { groupType: GroupType; person: People }>(
  GROUP_TYPES.flatMap((groupType) =>
    storedIdsOf(EVERYONE, groupType).map((id, bit) => [
      `${INDEX}${groupType}:${id}`,
      { groupType, person: 1 << bit },
    ]),
  ),
);
const RECORDS = new Map(COHORTS.map((cohort) => [`${PREFIX}:cohort:${cohort}`, cohort]));

/** Shows the oracle what an application reads, the index and each description, after every write. */
export class ReaderView implements Watcher {
  readonly #oracle: Oracle;
  readonly #onFault: (fault: Fault) => void;
  /** The fault that has just struck, if the next replies show what it has undone. */
  #undoing: Fault['kind'] | undefined;

  constructor(oracle: Oracle, onFault: (fault: Fault) => void) {
    this.#oracle = oracle;
    this.#onFault = onFault;
  }

  probes(commands?: readonly Words[]): Command[] {
    const keys = commands?.filter(isWrite).flatMap(keysOf) ?? [...ENTRIES.keys(), ...RECORDS.keys()];
    return keys.flatMap((key) => {
      if (RECORDS.has(key)) return [command('hget', key, 'description')];
      if (!key.startsWith(INDEX)) return [];
      demand(ENTRIES.has(key), 'exact', () => `The index has the key ${key}, which is nobody's stored id.`);
      return [command('smembers', key)];
    });
  }

  see(probes: readonly Command[], replies: readonly unknown[]): void {
    const { cohorts } = this.#oracle;
    for (const [at, { key }] of probes.entries()) {
      const reply = replies[at];
      const name = RECORDS.get(String(key));
      if (!name) this.#seeEntry(String(key), (reply as Buffer[]).map(String));
      else {
        const description =
          Buffer.isBuffer(reply) && reply.length > 0 ? JSON.parse(String(reply)) : undefined;
        if (this.#undoing === 'failover') cohorts[name].content.forgetAfter(description?.lastModified ?? 0);
        cohorts[name].seeDescription(description);
      }
    }
    this.#undoing = undefined;
    if (probes.some(({ name }) => name === 'smembers'))
      for (const name of COHORTS) cohorts[name].checkIndex();
  }

  struck(fault: Fault): void {
    this.#undoing = fault.kind === 'failover' || fault.kind === 'rewind' ? fault.kind : undefined;
    this.#oracle.struck(fault);
    this.#onFault(fault);
  }

  #seeEntry(key: string, names: readonly string[]): void {
    const { groupType, person } = ENTRIES.get(key)!;
    for (const name of groupType === this.#oracle.cohorts.alpha.groupType ? COMPUTED : [])
      this.#oracle.computed.see(name, person, names.includes(name), this.#undoing !== undefined);
    for (const cohort of Object.values(this.#oracle.cohorts)) {
      const isMember = names.includes(cohort.name);
      if (groupType === cohort.groupType && isMember && !this.#undoing)
        cohort.checkJoining(person & ~cohort.index);
      if (groupType === cohort.groupType) cohort.index = (cohort.index & ~person) | (isMember ? person : 0);
      else demand(!isMember, 'exact', () => `${cohort.name} has an entry under the group type ${groupType}.`);
    }
  }
}
