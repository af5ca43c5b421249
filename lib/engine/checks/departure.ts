// Whether an export looks like the cohort's earlier ones: read from the same column, with ids of the same shapes.

import { distinctIds } from '../../blocks/diff.js';
import { totalOf } from '../../blocks/manifest.js';
import { type Shapes, ShapeTally } from '../../blocks/shapes.js';
import { quoted } from '../../contract/errors.js';
import { sum } from '../../contract/figures.js';
import { schemeOfHeading } from '../../contract/id-scheme.js';
import type { Notes } from '../../contract/notes.js';
import { type CohortRecord, type StoredVersion, versionOf } from '../../core/record.js';
import { EXACT_HEADING } from '../../sources/formats/columns.js';
import type { Versions } from '../../store/compare.js';
import { readBuckets } from '../../store/read-buckets.js';
import type { CohortLease } from '../cohort-lease.js';
import { type DiffEstimate, SPREAD_BUCKETS, sizeAfter } from './estimate.js';

/** Fewer ids are more likely a list that someone typed than an export. */
const FEWEST_IDS = 10;
const SAMPLE_IDS = 10_000;

type Column = NonNullable<Notes['column']>;

/** How the new version departs from the live one, if it does. A partial estimate may raise a false alarm. */
export async function findDeparture(
  lease: CohortLease,
  record: CohortRecord,
  { from, to }: Versions,
  estimate: DiffEstimate,
): Promise<string | undefined> {
  const [live, fresh] = [versionOf(record, record.live), versionOf(record, to.version)!];
  const size = estimate.coverage === 1 ? sizeAfter(estimate) : totalOf(to.manifest, 'ids');
  if (!live || size < FEWEST_IDS || estimate.added + estimate.removed === 0) return undefined;

  const [before, now] = [live.notes?.column, fresh.notes?.column];
  if (before && now && isAnotherColumn(before, now))
    return `It was read from column ${nameOf(now)}, and the live version from column ${nameOf(before)}.`;

  // An id that stays has a known shape, so an ordinary refresh ends here and reads nothing more.
  if (estimate.added * 2 <= sizeAfter(estimate)) return undefined;
  // Hashes all look alike. The shapes of their ids were noted as those were read.
  if (record.idScheme?.keyCheck) return compareShapes(live.shapes, fresh.shapes);
  return compareShapes(await sampleShapes(lease, from), await sampleShapes(lease, to));
}

/** A named column may move, and a list with no heading says nothing about a table with one. */
function isAnotherColumn(before: Column, now: Column): boolean {
  const [a, b] = [before, now].map(({ name }) => name?.toLowerCase().replace(/[^\p{L}\p{N}]/gu, ''));
  // Our own export has such a heading, whichever column its ids once came from.
  if ([before, now].some(({ name = '' }) => name === EXACT_HEADING || schemeOfHeading(name))) return false;
  return a === undefined && b === undefined ? before.number !== now.number : Boolean(a && b && a !== b);
}

function nameOf({ name, number }: Column): string {
  return name === undefined ? String(number) : quoted(name);
}

function compareShapes(known: Shapes = {}, found: Shapes = {}): string | undefined {
  const [usual] = Object.keys(known);
  const strange = Object.entries(found).filter(([shape]) => !(shape in known));
  if (!usual || sum(strange.map(([, count]) => count)) * 2 <= sum(Object.values(found))) return undefined;
  return `Most of its ids have a shape that the live version lacks: they are ${strange[0]![0]}, and not ${usual}.`;
}

/** Each bucket is a random sample, so this serves for a version that any release has stored. */
async function sampleShapes({ store, job }: CohortLease, version: StoredVersion): Promise<Shapes> {
  const tally = new ShapeTally();
  const wanted = SPREAD_BUCKETS.map((bucket) => ({ version, bucket }));
  for await (const ids of readBuckets(store, wanted, job.settings.scanCount)) {
    distinctIds(ids).forEach((bytes, start, end) => tally.add(() => bytes.toString('utf8', start, end)));
    if (tally.seen >= SAMPLE_IDS) break;
  }
  return tally.shapes();
}
