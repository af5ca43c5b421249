// Whether one primary is fit to hold cohorts.
import prettyBytes from 'pretty-bytes';
import { type Diagnosis, failed, ok, warning } from '../../contract/doctor.js';
import type { Primary } from '../../redis/primary.js';

/** A refresh holds a second version of its cohort for a while. */
const LEAST_FREE_SHARE = 0.2;
const ROUND_TRIPS = 9;
const SLOW_MS = 10;

/** It follows `checkWrites`, whose write the replicas have to confirm. */
export async function checkWait(primary: Primary): Promise<Diagnosis> {
  if (primary.isDurable) return ok('It is not used, as the server was declared durable.');
  if (primary.replicas > 0) {
    await primary.waitForReplicas();
    return ok('Every replica confirmed a write.');
  }
  return primary.call('wait', 0, 1).then(
    () => ok('It works, and there is no replica to wait for.'),
    ({ message }: Error) => warning(`${message} Refreshes work only for as long as it has no replica.`),
  );
}

export async function checkEviction(primary: Primary): Promise<Diagnosis> {
  const policy = (await primary.info()).maxmemory_policy;
  if (policy === 'noeviction') return ok('The policy is noeviction.');
  const server = `Redis at ${primary.address}`;
  if (policy === undefined)
    return warning(`${server} does not say. Make sure that maxmemory-policy is noeviction.`);
  const fix = 'when it is full. Set maxmemory-policy to noeviction, on ElastiCache in the parameter group.';
  return policy.startsWith('volatile')
    ? warning(`${server} has the policy ${policy}, so it drops a version that is being loaded ${fix}`)
    : failed(`${server} has the policy ${policy}, so it drops memberships ${fix}`);
}

export async function checkMemory(primary: Primary): Promise<Diagnosis> {
  const info = await primary.info();
  const [limit, used] = [Number(info.maxmemory), Number(info.used_memory ?? 0)];
  if (!limit) return ok(`${prettyBytes(used)} is in use, with no maxmemory.`);
  const free = Math.max(0, limit - used + Number(info.mem_not_counted_for_evict ?? 0));
  const figures = `Redis at ${primary.address} has ${prettyBytes(free)} of ${prettyBytes(limit)} free.`;
  if (free >= limit * LEAST_FREE_SHARE) return ok(figures);
  return (free > 0 ? warning : failed)(`${figures} Raise maxmemory, add shards, or run gc.`);
}

export async function checkRoundTrip(primary: Primary): Promise<Diagnosis> {
  const times: number[] = [];
  while (times.length < ROUND_TRIPS) {
    const start = performance.now();
    // PING is refused while a save fails, and HELLO is open to every user.
    await primary.call('hello');
    times.push(performance.now() - start);
  }
  const median = times.sort((a, b) => a - b)[ROUND_TRIPS >> 1]!;
  const figure = `${median.toFixed(1)} ms to ${primary.address}.`;
  return median <= SLOW_MS
    ? ok(figure)
    : warning(`${figure} Refreshes will be slow. Run them nearer to Redis, and check its load.`);
}
