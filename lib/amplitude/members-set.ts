// The one set in which the proxy keeps a version: an adoption reads it, and a release writes it.

import { idProblem } from '../blocks/id.js';
import { inBatches } from '../contract/batches.js';
import { CohortSyncError, excerpt, quoted } from '../contract/errors.js';
import { formatCount } from '../contract/figures.js';
import { quoting } from '../contract/wording.js';
import type { StoredVersion } from '../core/record.js';
import { readVersion } from '../history/members.js';
import { command } from '../redis/commands.js';
import { readTopology } from '../store/keyspace.js';
import { scanSet } from '../store/scan.js';
import type { Heading } from './body.js';
import type { ProxyCohort } from './proxy-cohort.js';

const IDS_A_COMMAND = 1024;

/** The version that the proxy describes. It throws unless the members set has that many members. */
export async function describedVersion(proxy: ProxyCohort): Promise<Heading> {
  const { heading } = await proxy.description();
  if (!heading) {
    throw new CohortSyncError(
      'WrongState',
      `The proxy describes no cohort ${quoted(proxy.id)} in ${quoted(proxy.keys.descriptions)}. Check its id, ` +
        '--amplitude-project and --amplitude-prefix, or sync it from its source.',
    );
  }
  const found = await countOf(proxy, keyOf(proxy, heading));
  if (found === heading.size) return heading;
  throw new CohortSyncError(
    'DataDamaged',
    `The proxy's members set of cohort ${quoted(proxy.id)} has ${formatCount(found)} members, and its ` +
      `description says ${formatCount(heading.size)}. Take the cohort over from its source, with sync --force.`,
  );
}

/** The members of a described version, some perhaps twice. It fails rather than end short. */
export async function* readMembersSet(proxy: ProxyCohort, heading: Heading): AsyncGenerator<Buffer[]> {
  const { store } = proxy;
  const key = keyOf(proxy, heading);
  const before = await readTopology(store);
  for await (const ids of scanSet(store, key, IDS_A_COMMAND)) {
    for (const id of ids) assertId(proxy, id);
    yield ids;
  }
  // A cursor holds on one server only, and a set that is deleted under a scan looks finished.
  const moved = before.migrating || (await readTopology(store)).id !== before.id;
  if (moved || (await countOf(proxy, key)) !== heading.size) throw disturbed(proxy, 'read');
}

/** Builds the set under another name, so that the proxy never sees part of it. */
export async function writeMembersSet(
  proxy: ProxyCohort,
  version: StoredVersion,
  heading: Heading,
  beforeWriting: (written: number, next: number) => Promise<void>,
): Promise<void> {
  const { store, keys, id } = proxy;
  const draft = keys.draftMembers(id, version.version);
  try {
    let written = 0;
    for await (const ids of readVersion(store, version)) {
      for (const some of inBatches(ids, IDS_A_COMMAND)) {
        const batch = some.toBuffers();
        await beforeWriting(written, batch.length);
        await store.redis.call(command('sadd', draft, ...batch));
        written += batch.length;
      }
    }
    if ((await countOf(proxy, draft)) !== heading.size) throw disturbed(proxy, 'written');
    // A plain RENAME would block while it frees a set that is in the way.
    if (heading.size > 0) await store.redis.call(command('renamenx', draft, keyOf(proxy, heading)));
  } finally {
    await store.redis.call(command('unlink', draft)).catch(() => {});
  }
}

function keyOf({ keys, id }: ProxyCohort, { groupType, lastModified }: Heading): string {
  return keys.members(id, groupType, lastModified);
}

async function countOf({ store }: ProxyCohort, key: string): Promise<number> {
  return Number(await store.redis.call(command('scard', key)));
}

function assertId(proxy: ProxyCohort, id: Buffer): void {
  const problem = idProblem(id, 0, id.length);
  if (!problem) return;
  throw new CohortSyncError(
    'SourceInvalid',
    quoting`Cohort ${quoted(proxy.id)} cannot be adopted: the id ${excerpt(id.toString())} ${problem}. Run release to hand it back to the proxy, or sync it from a source without that id.`,
  );
}

function disturbed(proxy: ProxyCohort, how: string): CohortSyncError {
  return new CohortSyncError(
    'RedisUnavailable',
    `The members set of cohort ${quoted(proxy.id)} changed or moved while it was being ${how}. Try again.`,
  );
}
