// What the vault has of one cohort, as the names of its entries show it.

import * as z from 'zod';
import { partOfRecord } from '../../core/part.js';
import type { CohortRecord } from '../../core/record.js';
import type { Standing } from '../../core/standing.js';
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

/** The body of a `standing` entry. */
export interface KeptStanding
  extends Pick<CohortRecord, 'cohort' | 'decidedAt' | 'lastModified' | 'lastChecked' | 'newest'> {
  readonly lineage: string;
  readonly standing: Standing;
  readonly typeScheme: StoredScheme | undefined;
  readonly isPushed: boolean;
}

export interface KeptCohort {
  readonly names: readonly string[];
  /** `cleanAt` is the revision of the list of erased ids whose ids none of the cohort's entries has. */
  readonly standing: { name: string; lineage: string; decidedAt: number; cleanAt: number } | undefined;
  readonly pins: { name: string; since: string; revision: number } | undefined;
  readonly chain: readonly ChainLink[];
  readonly deliveries: readonly KeptDelivery[];
}

export function standingFolder(cohort: string): string {
  return `${cohortFolder(cohort)}standing/`;
}

export function pinsFolder(cohort: string): string {
  return `${cohortFolder(cohort)}pins/`;
}

export function keptOf(names: readonly string[], cohort: string): KeptCohort {
  const standing = entriesIn(names, standingFolder(cohort)).at(-1);
  const pins = entriesIn(names, pinsFolder(cohort)).at(-1);
  return {
    names,
    standing: standing && {
      name: standing.name,
      lineage: standing.facts[0]!,
      decidedAt: Number(standing.facts[1]),
      cleanAt: Number(standing.facts[2]),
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

export function hasStanding(record: CohortRecord, { standing }: KeptCohort): boolean {
  return standing?.lineage === lineageOf(record) && standing.decidedAt === (record.decidedAt ?? 0);
}

/** The seals cannot show a key that was removed by hand or evicted. The names must have been listed first. */
export async function hasLostKeys(
  store: Store,
  cohort: string,
  { standing, pins }: KeptCohort,
): Promise<boolean> {
  if (!standing) return false;
  const { revision } = await readPinState(store, { cohort });
  const { record } = await readRecord(store, cohort);
  if (!record || lineageOf(record) !== standing.lineage || (record.decidedAt ?? 0) < standing.decidedAt)
    return true;
  const isClearing = record.move?.action === 'delete' || record.lease?.changesType;
  return pins !== undefined && isOfThisLife(record, pins.since) && revision < pins.revision && !isClearing;
}
