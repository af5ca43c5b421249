// Whether a formula can be worked out. An input that cannot be trusted never counts as empty.

import { createHash } from 'node:crypto';
import { type Damage, describeDamage } from '../contract/damage.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { describeCycle, type Formula, inputsOf } from '../contract/formula.js';
import { isSameScheme } from '../contract/id-scheme.js';
import { formulaOf } from '../core/content.js';
import { isDeleted } from '../core/health.js';
import { isProvisional } from '../core/invariants.js';
import { type CohortRecord, heldBy, versionOf } from '../core/record.js';
import { readListHead } from '../erasure/list.js';
import { NO_LIST } from '../erasure/list-head.js';
import { erasurePart, noteErasures } from '../erasure/rules.js';
import { schemeOfVersions } from '../schemes/rules.js';
import { glanceAtRecords } from '../store/glance.js';
import { lookForLosses } from '../store/losses.js';
import { inCohortBatches } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { awaitedFormula, COMPUTED, computedPart, leadingFormula, type Sighting } from './rules.js';

/** Why a formula cannot be worked out. */
export class Obstacle extends CohortSyncError {
  /** Nothing is broken: an input is on its way. */
  readonly isPassing: boolean;

  constructor(message: string, kind: 'cycle' | 'broken' | 'passing') {
    super(kind === 'cycle' ? 'InvalidRequest' : 'SourceUnreadable', message);
    this.isPassing = kind === 'passing';
  }
}

/** What a computed cohort is about to follow. */
interface Lag {
  readonly formula: Formula;
  readonly revision: number;
}

/** The records of some cohorts and of all that they are computed from, as they stood at about one time. */
export class Ancestry {
  readonly #records = new Map<string, CohortRecord | Error | undefined>();
  readonly #lags = new Map<string, Lag | undefined>();
  #losses = new Map<string, Damage>();
  #erasures = NO_LIST;
  now = 0;

  static async read(store: Store, cohorts: Iterable<string>): Promise<Ancestry> {
    const ancestry = new Ancestry();
    const records = ancestry.#records;
    const found: CohortRecord[] = [];
    for (let wanted = [...new Set(cohorts)]; wanted.length > 0; ) {
      for (const batch of inCohortBatches(wanted)) {
        for (const [at, reading] of (await glanceAtRecords(store, batch)).entries()) {
          records.set(batch[at]!, reading instanceof Error ? reading : reading.record);
          if (reading instanceof Error || !reading.record) continue;
          found.push(reading.record);
          ancestry.now = reading.now;
        }
      }
      wanted = [...new Set(found.flatMap(allInputsOf))].filter((input) => !records.has(input));
    }
    // A record learns of a loss only from a request.
    for (const batch of inCohortBatches(found.filter(({ live, damage }) => live && !damage)))
      ancestry.#losses = new Map([...ancestry.#losses, ...(await lookForLosses(store, batch))]);
    if (found.length > 0) ancestry.#erasures = await readListHead(store);
    return ancestry;
  }

  record(cohort: string): CohortRecord | undefined {
    const record = this.#records.get(cohort);
    return record instanceof Error || (record && isProvisional(record)) ? undefined : record;
  }

  /** Why the cohort's index cannot be trusted, whether or not its record knows. */
  damage(cohort: string): string | undefined {
    return this.record(cohort)?.damage ?? this.#losses.get(cohort);
  }

  inputsOf(cohort: string): string[] {
    const record = this.record(cohort);
    return inputsOf(record && leadingFormula(record));
  }

  /** One that needs a person comes before one that will pass. */
  obstacleTo(dependant: CohortRecord, formula: Formula | undefined): Obstacle | undefined {
    const { cohort } = dependant;
    const cycle = describeCycle(cohort, (of) => (of === cohort ? inputsOf(formula) : this.inputsOf(of)));
    if (cycle) return new Obstacle(cycle, 'cycle');
    const obstacles = inputsOf(formula).flatMap((input) => {
      const problem = this.#mismatch(dependant, input) ?? this.problemOf(input);
      if (!problem) return [];
      const message = `Cohort ${quoted(cohort)} cannot be computed, as its input ${quoted(input)} ${problem}.`;
      return [new Obstacle(message, this.#isComing(input) ? 'passing' : 'broken')];
    });
    return obstacles.find(({ isPassing }) => !isPassing) ?? obstacles[0];
  }

  /** Why the cohort's members are not known, to follow its name in a sentence. */
  problemOf(cohort: string): string | undefined {
    const [record, damage] = [this.record(cohort), this.damage(cohort)];
    if (this.#records.get(cohort) instanceof Error) return 'has a record that cannot be read';
    if (!record) return 'is unknown';
    if (record.returning) return 'has yet to come back from the vault';
    if (record.lost) return 'has lost its members';
    if (damage) return `is damaged: ${describeDamage(damage)}`;
    if (!record.live) return isDeleted(record) ? 'is deleted' : 'has never been loaded';
    if (hasOnlyPushes(record)) return 'has only pushes, as its source has never been loaded';
    return versionOf(record, record.live)!.damaged ? 'has lost part of its live version' : undefined;
  }

  /** For a formula that has no obstacle. It changes whenever the members may. */
  revisionOf(dependant: CohortRecord, formula: Formula): number {
    const marks = inputsOf(formula).map((input) => {
      const [digest, lag] = [this.#digestOf(input), this.lagOf(input)];
      return lag ? [digest, lag.revision] : digest;
    });
    return revisionFor(dependant, formula, marks);
  }

  /** Undefined for a cohort that stays as it is: one that is not computed, is up to date, or may not follow. */
  lagOf(cohort: string): Lag | undefined {
    if (!this.#lags.has(cohort)) this.#lags.set(cohort, this.#findLag(this.record(cohort)!));
    return this.#lags.get(cohort);
  }

  sightingFor(found: CohortRecord): Sighting {
    // The record may not have heard of an unerasure yet.
    const record = { ...found };
    noteErasures(record, this.#erasures);
    const formula = formulaOf(record);
    const obstacle = this.obstacleTo(record, formula)?.message;
    return {
      revision: formula && !obstacle ? this.#dueRevisionOf(record, formula) : 0,
      obstacle,
      awaitedObstacle: this.obstacleTo(record, awaitedFormula(record))?.message,
    };
  }

  /** Of the awaited formula, or else of the one in force. */
  anyObstacleTo(record: CohortRecord): Obstacle | undefined {
    return this.obstacleTo(record, awaitedFormula(record)) ?? this.obstacleTo(record, formulaOf(record));
  }

  #findLag(record: CohortRecord): Lag | undefined {
    const formula = formulaOf(record);
    if (!formula || record.paused || this.obstacleTo(record, formula)) return undefined;
    const revision = this.revisionOf(record, formula);
    const settled = [heldBy(record, record.live, COMPUTED).revision, computedPart.of(record)?.tooLarge];
    return settled.includes(revision) ? undefined : { formula, revision };
  }

  /** A cohort whose inputs all are as they were has nothing to follow yet, whatever they are about to follow. */
  #dueRevisionOf(record: CohortRecord, formula: Formula): number {
    const { revision } = heldBy(record, record.live, COMPUTED);
    const digests = inputsOf(formula).map((input) => this.#digestOf(input));
    return revision === revisionFor(record, formula, digests) ? revision : this.revisionOf(record, formula);
  }

  #digestOf(cohort: string): string | undefined {
    const record = this.record(cohort)!;
    return versionOf(record, record.live)!.digest;
  }

  #mismatch(dependant: CohortRecord, input: string): string | undefined {
    const record = this.record(input);
    if (!record?.live) return undefined;
    if (record.groupType !== dependant.groupType)
      return `has the group type ${quoted(record.groupType)}, and not ${quoted(dependant.groupType)}`;
    const own = schemeOfVersions(dependant);
    return own && !isSameScheme(own, schemeOfVersions(record)!) ? 'has another id scheme' : undefined;
  }

  #isComing(cohort: string): boolean {
    const record = this.record(cohort);
    if (!record || record.lastError || !this.problemOf(cohort)) return false;
    const awaitsFirstLoad = record.definition?.listed && !record.lastWhole && !record.held && !record.paused;
    return Boolean(record.lease ?? record.returning ?? awaitsFirstLoad);
  }
}

/** A push can give a configured cohort its first version. A sync that then finds no difference promotes nothing. */
function hasOnlyPushes({ definition, lastWhole, lastChecked = 0 }: CohortRecord): boolean {
  return (
    definition?.listed === true &&
    (!lastWhole || lastWhole.isEmpty === true) &&
    lastChecked <= (lastWhole?.version ?? 0)
  );
}

export function allInputsOf(record: CohortRecord): string[] {
  return [...new Set([formulaOf(record), awaitedFormula(record)].flatMap((formula) => inputsOf(formula)))];
}

function revisionFor(dependant: CohortRecord, formula: Formula, inputs: unknown): number {
  return 1 + Number.parseInt(markOf(dependant, formula, inputs).slice(0, 12), 16);
}

/**
 * 16 hex digits that stand for what a formula gives from such inputs. An erasure takes an id out of the dependant
 * itself, so inputs that are as they once were may give other members after an unerasure.
 */
export function markOf(dependant: CohortRecord, formula: Formula, inputs: unknown): string {
  const text = JSON.stringify([formula, erasurePart.of(dependant)?.unerasedAt ?? 0, inputs]);
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
