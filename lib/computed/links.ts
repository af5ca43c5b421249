// One small set says which cohorts are computed from which, so that nobody has to read every record to find out.
// The records have the last word: a link may outlast its formula, and a lost one is written again.

import { inBatches } from '../contract/batches.js';
import type { ConfiguredCohort } from '../contract/configuration.js';
import { type Formula, inputsOf, isFormula } from '../contract/formula.js';
import { command } from '../redis/commands.js';
import { cohortsIn } from '../store/registry.js';
import type { ReadStore, Store } from '../store/store.js';

const LINKS_AT_ONCE = 500;

export type Link = readonly [input: string, dependant: string];

export function linksOf(cohort: string, ...formulas: readonly (Formula | undefined)[]): Link[] {
  return formulas.flatMap((formula) => inputsOf(formula).map((input): Link => [input, cohort]));
}

export function configuredLinks(cohorts: Iterable<ConfiguredCohort>): Link[] {
  return [...cohorts].flatMap(({ cohort, source }) => (isFormula(source) ? linksOf(cohort, source) : []));
}

export async function readLinks(store: ReadStore): Promise<Link[]> {
  return (await cohortsIn(store, keyOf(store))).map((text) => JSON.parse(text) as Link);
}

export function addLinks(store: Store, links: readonly Link[]): Promise<void> {
  return change(store, 'sadd', links);
}

export async function removeLinks(store: Store, cohort: string): Promise<void> {
  const own = (await readLinks(store)).filter(([, dependant]) => dependant === cohort);
  await change(store, 'srem', own);
}

/** Those of these cohorts that are computed, and all that are computed from them, however indirectly. */
export function downstreamOf(links: readonly Link[], cohorts: readonly string[]): Set<string> {
  const found = new Set<string>();
  const reached = new Set(cohorts);
  for (const cohort of reached) {
    for (const [, dependant] of links.filter((link) => link.includes(cohort))) {
      found.add(dependant);
      reached.add(dependant);
    }
  }
  return found;
}

async function change(store: Store, name: 'sadd' | 'srem', links: readonly Link[]): Promise<void> {
  for (const some of inBatches(links, LINKS_AT_ONCE))
    await store.redis.call(command(name, keyOf(store), ...some.map((link) => JSON.stringify(link))));
}

function keyOf({ keys }: ReadStore): string {
  return `${keys.prefix}:computed`;
}
