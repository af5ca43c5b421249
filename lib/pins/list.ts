import { readPublished } from '../store/published.js';
import type { Store } from '../store/store.js';
import { unknownCohort } from '../store/unknown-cohort.js';
import type { PinPage } from './schema.js';
import { readPins } from './store.js';

/** As JSON, short pins take four times this, and Lambda's limit on a response is 6 MB. */
const PAGE_BYTES = 1_000_000;

/** Pins outlast a lost record, and are listed without one. */
export async function listPins(store: Store, cohort: string, from: string | undefined): Promise<PinPage> {
  const page = await readPins(store, cohort, { from, maxBytes: PAGE_BYTES });
  if (page.pins.length === 0 && !(await readPublished(store, cohort)))
    throw await unknownCohort(store, cohort);
  return page;
}
