// What the vault has of one cohort, as the names of its entries show it.

import * as z from 'zod';
import type { Essence } from '../../core/essence.js';
import { partOfRecord } from '../../core/part.js';
import type { CohortRecord } from '../../core/record.js';
import { readPinState } from '../../pins/store.js';
import type { StoredScheme } from '../../schemes/copies.js';
import { readRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';
import { cohortFolder, entriesIn } from '../layout.js';
import type { ChainLink } from './chain.js';
import { chainIn } from './chain.js';
import { membersFolder } from './members.js';
import type { KeptDelivery } from './pushes.js';
import { deliveriesIn } from './pushes.js';

export const VAULT = 'vault';

export const vaultPart = partOfRecord(
  VAULT,
  z.object({
    /** The id of the cohort's first record, which a restore hands on. */
    lineage: z.string(),
    /** While its content is returning: from which vault, unless it is the prefix's own, and with which pushes in it. */
    from: z.string().optional(),
    applied: z.number().optional(),
  }),
);

/** The body of an `essence` entry. */
export interface KeptEssence
  extends Pick<CohortRecord, 'cohort' | 'decidedAt' | 'lastModified' | 'lastChecked' | 'newest'> {
  readonly lineage: string;
  readonly essence: Essence;
  readonly typeScheme: StoredScheme | undefined;
  readonly isPushed: boolean;
}

export interface KeptCohort {
  readonly names: readonly string[];
  /** `cleanAt` is the revision of the list of erased ids whose ids none of the cohort's entries has. */
  readonly essence: { name: string; lineage: string; decidedAt: number; cleanAt: number } | undefined;
  readonly pins: { name: string; since: string; revision: number } | undefined;
  readonly chain: readonly ChainLink[];
  readonly deliveries: readonly KeptDelivery[];
}

export function essenceFolder(cohort: string): string {
  return `${cohortFolder(cohort)}essence/`;
}

export function pinsFolder(cohort: string): string {
  return `${cohortFolder(cohort)}pins/`;
}

export function keptOf(names: readonly string[], cohort: string): KeptCohort {
  const essence = entriesIn(names, essenceFolder(cohort)).at(-1);
  const pins = entriesIn(names, pinsFolder(cohort)).at(-1);
  return {
    names,
    essence: essence && {
      name: essence.name,
      lineage: essence.facts[0]!,
      decidedAt: Number(essence.facts[1]),
      cleanAt: Number(essence.facts[2]),
    },
    pins: pins && { name: pins.name, since: pins.facts[0]!, revision: Number(pins.facts[1]) },
    chain: chainIn(names, membersFolder(cohort)),
    deliveries: deliveriesIn(names, cohort),
  };
}

export function lineageOf(record: CohortRecord): string {
  return vaultPart.of(record)?.lineage ?? record.id;
}

/** Whether pins or pushes that were kept under this `holdsIdsSince` are still the cohort's. */
export function isOfThisLife(record: CohortRecord, since: string): boolean {
  return since === String(record.holdsIdsSince);
}

export function hasEssence(record: CohortRecord, { essence }: KeptCohort): boolean {
  return essence?.lineage === lineageOf(record) && essence.decidedAt === (record.decidedAt ?? 0);
}

/** The seals cannot show a key that was removed by hand or evicted. The names must have been listed first. */
export async function hasLostKeys(
  store: Store,
  cohort: string,
  { essence, pins }: KeptCohort,
): Promise<boolean> {
  if (!essence) return false;
  const { revision } = await readPinState(store, { cohort });
  const { record } = await readRecord(store, cohort);
  if (!record || lineageOf(record) !== essence.lineage || (record.decidedAt ?? 0) < essence.decidedAt)
    return true;
  const isClearing = record.move?.action === 'delete' || record.lease?.changesType;
  return pins !== undefined && isOfThisLife(record, pins.since) && revision < pins.revision && !isClearing;
}
