import { parseInput } from '../../contract/parse.js';
import { MAX_PINS, type Pin, type PinChange, pinChangeSchema, tooManyPins } from '../../pins/schema.js';
import type { Backend } from './backend.js';
import { groupTypeFor, inCalls, type ListedIds, listIds } from './listed-ids.js';
import type { CallOptions } from './options.js';

/** Resolves once the pins are stored. A reconcile then applies them. It gives how many ids are erased. */
export async function storePins(
  backend: Backend,
  { ids: listed, ...rest }: Omit<PinChange, 'ids'> & { ids: ListedIds },
  options: CallOptions,
): Promise<number> {
  const given = await listIds(listed, {
    ...options,
    groupType: await groupTypeFor(backend, rest.cohort, listed),
    most: MAX_PINS,
    tooMany: () => tooManyPins(rest.cohort),
  });
  const change = parseInput(pinChangeSchema, { ...rest, ...given }, 'The request');
  let erased = 0;
  for (const some of inCalls(given.ids))
    erased += await backend.admin({ operation: 'changePins', ...change, ids: some });
  return erased;
}

/** Newest first. */
export async function readAllPins(backend: Backend, cohort: string): Promise<Pin[]> {
  const pins = new Map<string, Pin>();
  let from: string | undefined;
  do {
    const page = await backend.admin({ operation: 'pins', cohort, from });
    for (const pin of page.pins) pins.set(pin.id, pin);
    from = page.next;
  } while (from);
  const order = (a: string, b: string): number => Number(a > b) - Number(a < b);
  return [...pins.values()].sort((a, b) => order(b.time, a.time) || order(a.id, b.id));
}
