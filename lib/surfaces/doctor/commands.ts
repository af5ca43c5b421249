// Whether a user may send what a refresh and a reader send.
import { randomUUID } from 'node:crypto';
import { type Access, accessString } from '../../contract/access.js';
import { promotionChannel } from '../../contract/channels.js';
import { type Diagnosis, failed, ok, warning } from '../../contract/doctor.js';
import type { WireCommand } from '../../redis/commands.js';
import { pipelineOf } from '../../redis/pipeline.js';
import { ownLine, type Primary } from '../../redis/primary.js';
import { explainRedisError } from '../../redis/redis-errors.js';
import type { Keys } from '../../store/keys.js';
import { readerTrials, TTL_SECONDS, unsentTrials, writerTrials } from './trials.js';

const NOT_OFFERED = /\bNOPERM\b|^ERR unknown (sub)?command/i;

interface Refusal {
  readonly name: string;
  readonly error: Error;
}

/** The start of keys that are this run's own, in a slot that the server owns. */
async function scratchOn(primary: Primary, keys: Keys): Promise<string> {
  const firstSlot = primary.clustered ? Number.parseInt(ownLine(await primary.clusterNodes())[8]!, 10) : 0;
  return `${keys.touch(firstSlot)}:doctor:${randomUUID()}`;
}

export async function checkWrites(primary: Primary, keys: Keys): Promise<Diagnosis> {
  primary.refuseReplica();
  const key = await scratchOn(primary, keys);
  const refusals = await refusalsOf(primary, [{ name: 'set', args: [key, 1, 'EX', TTL_SECONDS] }]);
  // If this is refused, the check of every command says so.
  await refusalsOf(primary, [{ name: 'unlink', args: [key] }]);
  return failureOf(primary, refusals, 'write', keys) ?? ok('They are accepted.');
}

/** It leaves a transaction open, so the connection is of no use afterwards. */
export async function checkWriterCommands(primary: Primary, keys: Keys): Promise<Diagnosis> {
  const trials = writerTrials(keys, await scratchOn(primary, keys), primary.clustered);
  const refusals = await refusalsOf(primary, trials);
  const unsent = unsentTrials(keys);
  const isQueueing = (await refusalsOf(primary, [{ name: 'multi', args: [] }])).length === 0;
  if (isQueueing) refusals.push(...(await refusalsOf(primary, unsent)));
  return (
    failureOf(primary, refusals, 'write', keys) ??
    ok(`All ${trials.length + unsent.length} commands of a refresh are allowed.`)
  );
}

/** It leaves the connection subscribed. */
export async function checkReaderCommands(primary: Primary, keys: Keys): Promise<Diagnosis> {
  const failure = failureOf(primary, await refusalsOf(primary, readerTrials(keys)), 'read', keys);
  if (failure) return failure;
  const channel = promotionChannel(keys.prefix);
  const [refusal] = await refusalsOf(primary, [{ name: 'subscribe', args: [channel] }]);
  return refusal
    ? warning(`Look-ups work, but not onPromotion. For that, add +subscribe &${channel} to the user's rules.`)
    : ok('Look-ups, downloads and the subscription to promotions are allowed.');
}

async function refusalsOf(primary: Primary, trials: readonly WireCommand[]): Promise<Refusal[]> {
  const replies = await primary.pipeline(pipelineOf(trials));
  return trials.flatMap(({ name }, index) => {
    const error = replies[index];
    // Redis checks a user's rights before it redirects.
    return error instanceof Error && !error.message.startsWith('MOVED') ? [{ name, error }] : [];
  });
}

function failureOf(
  primary: Primary,
  refusals: readonly Refusal[],
  access: Access,
  keys: Keys,
): Diagnosis | undefined {
  const [first] = refusals;
  if (!first) return undefined;
  // Later errors tend to follow from the first, as RENAME's does from a refused SET.
  if (!NOT_OFFERED.test(first.error.message))
    return failed(explainRedisError(first.error, primary.address).message);

  const missing = refusals.filter(({ error }) => NOT_OFFERED.test(error.message));
  const names = [...new Set(missing.map(({ name }) => name.toUpperCase()))].join(', ');
  if (!missing.some(({ error }) => error.message.includes('NOPERM'))) {
    return failed(
      `Redis at ${primary.address} has no ${names}. Check for a proxy in between, or a rename-command.`,
    );
  }
  const hosted = keys.hostedIndex ? ", and access to the proxy's keys" : '';
  return failed(
    `Redis at ${primary.address} refuses ${names} to this user. Give it these rules${hosted}: ` +
      accessString(access, keys.prefix),
  );
}
