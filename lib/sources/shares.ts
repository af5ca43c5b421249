// Dividing an export's parts among workers, and checking what they found against each other.
import { CohortSyncError } from '../contract/errors.js';
import { formatCount, sum } from '../contract/figures.js';
import { mergeNotes, NO_NOTES, type Notes } from '../contract/notes.js';
import { MAX_ROWS, MAX_SHARES, SHARE_BYTES, SHARE_PARTS } from './limits.js';
import { Agreement, type Traits } from './traits.js';

/** What a worker found in its share. It is stored, so it holds no row's text. */
export interface ShareTally {
  readonly rows: number;
  readonly emptyRows: number;
  readonly notes: Notes;
  readonly traits: Traits;
}

export interface ShareReport extends ShareTally {
  /** Of the version that it wrote. A hundred of them would not fit in the record. */
  readonly manifest: string;
  /** A manifest of the erased ids that it left out, and the revision of their list. */
  readonly leftOut: string;
  readonly sieved: number;
}

/** Runs of neighbouring parts that take about as long to read. A small export is one share. */
export function sharesOf<Part extends { readonly size: number }>(parts: readonly Part[]): Part[][] {
  const weightOf = ({ size }: Part): number => Math.max(SHARE_BYTES / SHARE_PARTS, size);
  const total = sum(parts.map(weightOf));
  const count = Math.min(Math.ceil(total / SHARE_BYTES), MAX_SHARES);
  const shares = Array.from({ length: count }, (): Part[] => []);
  let before = 0;
  for (const part of parts) {
    shares[Math.floor((before * count) / total)]!.push(part);
    before += weightOf(part);
  }
  return shares.filter((share) => share.length > 0);
}

/** The checks across parts that no one worker can make. */
export function combineTallies(tallies: readonly ShareTally[]): Omit<ShareTally, 'traits'> {
  const agreement = new Agreement();
  for (const { traits } of tallies) agreement.requireStored(traits);
  const rows = sum(tallies.map((tally) => tally.rows));
  requireWithinRowLimit(rows);
  return {
    rows,
    emptyRows: sum(tallies.map(({ emptyRows }) => emptyRows)),
    notes: tallies.map(({ notes }) => notes).reduce(mergeNotes, NO_NOTES),
  };
}

export function requireWithinRowLimit(rows: number): void {
  if (rows <= MAX_ROWS) return;
  throw new CohortSyncError(
    'SourceTooLarge',
    `The export's parts pass the limit of ${formatCount(MAX_ROWS)} rows. Export each member once, or split the cohort.`,
  );
}
