// What must hold of a cohort at rest, as its commands report it.
import { countOf, EVERYONE, type People, withStoredIds } from '../people.js';
import type { CohortClient, CohortStatus } from '../product.js';
import { allows, exactly, show } from './bounds.js';
import type { Cohort } from './cohort.js';
import type { Oracle } from './oracle.js';
import { demand } from './violation.js';

/** Whatever it finds within the oracle's bounds is no longer in doubt afterwards. */
export async function audit(
  client: CohortClient,
  oracle: Oracle,
  cohort: Cohort,
  status: CohortStatus,
): Promise<void> {
  const { name, content } = cohort;
  const hasVersion = content.live.number !== 0;
  if (hasVersion) await auditLiveVersion(client, cohort);
  // The move of a paused cohort waits for a person.
  if (status.unfinished)
    return demand(status.paused, 'recovery', () => `GC leaves the move of ${name} unfinished.`);
  demand(!status.damage, 'recovery', () => `${name} is damaged: ${status.damage}.`);

  const paused = status.paused ? EVERYONE : 0;
  demand(allows(cohort.paused.read(), paused), 'pause', () => `${name} is ${paused ? '' : 'not '}paused.`);
  cohort.paused.reset(exactly(paused));
  await auditPins(client, cohort);

  const pushesWait = Boolean(status.inbox?.waiting);
  demand(paused || !pushesWait, 'recovery', () => `GC leaves pushes waiting for ${name}.`);
  if (!pushesWait) content.emptyInbox();
  content.settle(cohort.explainIndex(hasVersion), pushesWait);
  if (hasVersion) await auditHistory(client, oracle, cohort);
}

export async function auditLiveVersion(client: CohortClient, cohort: Cohort): Promise<void> {
  const { name, groupType, content } = cohort;
  const ids = (await all(client.export(name))).flat();
  const [stored, { members }] = [withStoredIds(ids, groupType), content.live];
  const isWhole = stored === members && ids.length === countOf(members);
  demand(isWhole, 'live version', () => `${name} exports ${show(stored)}, not ${show(members)}.`);
}

async function auditPins(client: CohortClient, cohort: Cohort): Promise<void> {
  if (!cohort.operations.some((operation) => operation.is('add', 'remove'))) return;
  const pins = await client.pins(cohort.name);
  for (const [side, register] of [
    ['in', cohort.pinnedIn],
    ['out', cohort.pinnedOut],
  ] as const) {
    register.endBrief();
    const ids = pins.filter(({ pin }) => pin === side).map(({ id }) => id);
    const [found, allowed] = [withStoredIds(ids, cohort.groupType), register.read()];
    demand(
      allows(allowed, found),
      'pins',
      () => `${cohort.name} pins ${side} ${show(found)}, not ${show(allowed)}.`,
    );
    register.reset(exactly(found));
  }
}

/** History lists the versions that readers saw, and its changes lead from the oldest in reach to the live one. */
async function auditHistory(
  client: CohortClient,
  { cohorts, everErased, faults }: Oracle,
  cohort: Cohort,
): Promise<void> {
  const { name, groupType, content } = cohort;
  const entries = await client.history(name);
  const seen = content.versions.slice(content.versions.findLastIndex(({ number }) => number === 0) + 1);
  // What readers saw while the index was damaged says nothing of those versions.
  if (faults.has('rewind')) return;
  const [listed, expected] = [
    entries.map(({ version, size }) => `${version}: ${size}`).reverse(),
    seen.map(({ number, members }) => `${number}: ${countOf(members)}`),
  ].map((lines) => lines.join(', '));
  demand(listed === expected, 'history', () => `The history of ${name} is ${listed}, not ${expected}.`);

  const oldest = seen.find(({ number }) =>
    entries.some(({ version, inReach }) => inReach && version === number),
  );
  // An erasure brings its settings to every cohort.
  const operations = Object.values(cohorts).flatMap((other) =>
    other.operations.filter((operation) => other === cohort || operation.is('erase', 'unerase')),
  );
  const mayBeCut = faults.has('full') || operations.some(({ step }) => step.settings?.keepChanges === 0);
  demand(mayBeCut || oldest === seen[0], 'history', () => `Not all the history of ${name} is in reach.`);
  if (!oldest || oldest === content.live) return;

  const batches = await all(client.changes(name, { since: oldest.number }));
  const [from, to] = [oldest.members, content.live.members];
  const differences: Record<'joined' | 'left', People> = { joined: to & ~from, left: from & ~to };
  for (const side of ['joined', 'left'] as const) {
    const found = withStoredIds(
      batches.flatMap((batch) => batch[side]),
      groupType,
    );
    const isRight =
      (found & ~everErased) === (differences[side] & ~everErased) && !(found & cohort.erased.must);
    demand(
      isRight,
      'history',
      () => `From ${show(from)} to ${show(to)}, ${name} says that ${show(found)} ${side}.`,
    );
  }
}

async function all<T>(batches: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const batch of batches) found.push(batch);
  return found;
}
