import { inBatches } from '../contract/batches.js';

/** They share a round trip, and another caller's look-up waits behind no more than these. */
const IDS_AT_ONCE = 250;

/**
 * Each id's cohorts, in the order of the ids. It ends early, with fewer answers, once they come to `fullBytes` of
 * JSON. If one look-up fails, all do, because a missing answer would pass for "in no cohort".
 */
export async function lookUpEach(
  ids: readonly string[],
  cohortsOf: (id: string) => Promise<string[]>,
  fullBytes: number,
): Promise<string[][]> {
  const answers: string[][] = [];
  let bytes = 0;
  for (const some of inBatches(ids, IDS_AT_ONCE)) {
    for (const cohorts of await Promise.all(some.map((id) => cohortsOf(id)))) {
      if (bytes >= fullBytes) return answers;
      bytes += Buffer.byteLength(JSON.stringify(cohorts));
      answers.push(cohorts);
    }
  }
  return answers;
}
