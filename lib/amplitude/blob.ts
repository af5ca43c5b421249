// The string from which the proxy answers downloads: base64 of the gzipped body.
import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { CohortSyncError, isError, quoted } from '../contract/errors.js';
import type { StoredVersion } from '../core/record.js';
import { newId } from '../core/record.js';
import { command, transaction } from '../redis/commands.js';
import { cohortBody, type Heading } from './body.js';
import type { ProxyCohort } from './proxy-cohort.js';

/** A multiple of three, so that the pieces' base64 joins with no padding between. */
const PIECE_BYTES = 3 * 32 * 1024;
/** Renewed by each piece, so a draft outlives its writer by no more than this. */
const DRAFT_SECONDS = 60;
/** As for a staged version. */
const PENDING_SECONDS = 86_400;
/** zlib's default. A faster one could pass the cap on a string with a cohort that the proxy can hold. */
const GZIP_LEVEL = 6;
const TOO_LONG = /string exceeds maximum allowed size/;

/** Builds the blob unless it is there. It appears whole, and keeps a TTL until `keepBlob`. */
export async function ensureBlob(
  proxy: ProxyCohort,
  version: StoredVersion,
  heading: Heading,
  signal: AbortSignal,
): Promise<void> {
  const { store, keys, id } = proxy;
  const blob = keys.blob(id, heading.lastModified);
  if ((await store.redis.call(command('exists', blob))) === 1) return;

  const draft = keys.draftBlob(id, newId());
  try {
    let length = 0;
    for await (const piece of base64(gzipped(cohortBody(store, version, heading)))) {
      signal.throwIfAborted();
      const append = transaction(command('append', draft, piece), command('expire', draft, DRAFT_SECONDS));
      const [appended] = (await store.redis.call(append)) as number[];
      length += piece.length;
      if (appended !== length) throw lostBlob(id);
    }
    await store.redis.call(
      transaction(command('rename', draft, blob), command('expire', blob, PENDING_SECONDS)),
    );
  } catch (error) {
    await store.redis.call(command('unlink', draft)).catch(() => {});
    throw isError(error, 'RedisRefused') && TOO_LONG.test(error.message) ? tooLarge(id) : error;
  }
}

/** Removes the TTL. Looking comes second, as the blob could expire between a look and the PERSIST. */
export async function keepBlob({ store, keys, id }: ProxyCohort, lastModified: number): Promise<void> {
  const blob = keys.blob(id, lastModified);
  await store.redis.call(command('persist', blob));
  if ((await store.redis.call(command('exists', blob))) !== 1) throw lostBlob(id);
}

function gzipped(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const gzip = createGzip({ level: GZIP_LEVEL, chunkSize: 64 * 1024 });
  // An error destroys the last stream, and is thrown from there.
  return pipeline(Readable.from(chunks, { objectMode: false }), gzip, () => {});
}

async function* base64(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let rest = Buffer.alloc(0);
  for await (const chunk of chunks) {
    for (rest = Buffer.concat([rest, chunk]); rest.length >= PIECE_BYTES; rest = rest.subarray(PIECE_BYTES))
      yield rest.toString('base64', 0, PIECE_BYTES);
  }
  yield rest.toString('base64');
}

function tooLarge(cohort: string): CohortSyncError {
  return new CohortSyncError(
    'SourceTooLarge',
    `Cohort ${quoted(cohort)} is too large for the proxy's blob, which Redis caps at proto-max-bulk-len ` +
      '(512 MB by default). The index was not changed. Narrow the cohort, or keep it out of the proxy.',
  );
}

function lostBlob(cohort: string): CohortSyncError {
  return new CohortSyncError(
    'RedisUnavailable',
    `The blob of cohort ${quoted(cohort)} was lost while it was being written. Try again.`,
  );
}
