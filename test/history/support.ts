import { readHistory } from '../../lib/history/list.js';
import { sorted } from '../support/site.js';

/** Oldest first. */
export async function versionsOf(site, cohort) {
  const history = await site.withStore((store) => readHistory(store, cohort));
  return history.map(({ version }) => version).reverse();
}

/** Sorted, with any repeats left in. */
export async function changesOf(client, cohort, since?) {
  const [joined, left]: string[][] = [[], []];
  for await (const batch of client.changes(cohort, { since })) {
    joined.push(...batch.joined);
    left.push(...batch.left);
  }
  return { joined: joined.sort(), left: left.sort() };
}

export function difference(from, to) {
  const [before, after] = [new Set(from), new Set(to)];
  return {
    joined: sorted(to.filter((id) => !before.has(id))),
    left: sorted(from.filter((id) => !after.has(id))),
  };
}
