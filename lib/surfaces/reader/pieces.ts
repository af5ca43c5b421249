// A download's body, cut into pieces that are built once and sent to everyone who wants that body.

import { promisify } from 'node:util';
import { constants, crc32, deflateRaw } from 'node:zlib';
import { BODY_END, bodyStart, jsonStrings } from '../../amplitude/body.js';
import { filledBuckets, type Manifest } from '../../blocks/manifest.js';
import { inBatchesByBytes } from '../../contract/batches.js';
import { sum } from '../../contract/figures.js';
import { readVersion } from '../../history/members.js';
import { DamagedVersion } from '../../store/buckets.js';
import type { ReadStore } from '../../store/store.js';
import type { Live } from './live.js';

/** Enough for gzip to work well. A piece is whole buckets, so that of a large cohort is larger. */
const LEAST_PIECE_BYTES = 128 * 1024;
/** So few take less time than a pause does. */
const FEW_IDS = 256;
/** RFC 1952: deflate, with no name and no time. */
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);

export interface DownloadBody extends Live {
  readonly store: ReadStore;
  readonly gzip: boolean;
}

export interface PieceBuckets {
  readonly buckets: number[];
  bytes: number;
}

/** Of the JSON, from its start to the end of a piece. */
export interface JsonTotals {
  readonly ids: number;
  readonly length: number;
  readonly checksum: number;
}

export interface Piece {
  readonly bytes: Buffer;
  readonly totals: JsonTotals;
}

export const NOTHING_SENT: JsonTotals = { ids: 0, length: 0, checksum: 0 };

/** The buckets of each piece. Even an empty version has one. */
export function piecesOf(manifest: Manifest): PieceBuckets[] {
  const bytesOf = (bucket: number): number => manifest[bucket]!.bytes;
  const [first = [], ...rest] = inBatchesByBytes(filledBuckets(manifest), LEAST_PIECE_BYTES, bytesOf);
  return [first, ...rest].map((buckets) => ({ buckets, bytes: sum(buckets.map(bytesOf)) }));
}

/** The last piece is refused unless the members are exactly those of the description. */
export async function buildPiece(
  { store, version, description, gzip }: DownloadBody,
  { buckets, before, isLast }: { buckets: readonly number[]; before: JsonTotals; isLast: boolean },
  pause: () => Promise<void>,
): Promise<Piece> {
  const isFirst = before.length === 0;
  const parts = isFirst ? [bodyStart(description)] : [];
  let { ids } = before;
  for await (const batch of readVersion(store, version, buckets)) {
    parts.push(jsonStrings(batch, ids === 0));
    ids += batch.length;
    if (batch.length > FEW_IDS) await pause();
  }
  if (isLast && ids !== description.size) throw new DamagedVersion(version);

  const json = Buffer.concat(isLast ? [...parts, BODY_END] : parts);
  const totals = { ids, length: before.length + json.length, checksum: crc32(json, before.checksum) };
  return { bytes: gzip ? await gzipPiece(json, totals, { isFirst, isLast }) : json, totals };
}

/** The pieces join into one gzip member, because some clients read only the first of several. */
async function gzipPiece(
  json: Buffer,
  totals: JsonTotals,
  { isFirst, isLast }: Record<'isFirst' | 'isLast', boolean>,
): Promise<Buffer> {
  // Ids are close to random, so a slower level saves little.
  const deflated = await promisify(deflateRaw)(json, {
    level: constants.Z_BEST_SPEED,
    chunkSize: 256 * 1024,
    finishFlush: isLast ? constants.Z_FINISH : constants.Z_SYNC_FLUSH,
  });
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(totals.checksum, 0);
  trailer.writeUInt32LE(totals.length % 2 ** 32, 4);
  return Buffer.concat([...(isFirst ? [GZIP_HEADER] : []), deflated, ...(isLast ? [trailer] : [])]);
}
