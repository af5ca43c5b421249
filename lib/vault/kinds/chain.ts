// A cohort's content in the vault is a *chain* of links: one that is whole, and then some that each list the ids
// which have joined or left since the link before. A link is written in pieces, of which the last has its name.

import type { PackedIds } from '../../blocks/diff.js';
import { NO_IDS } from '../../blocks/diff.js';
import { BUCKETS } from '../../blocks/hash.js';
import { flipIds } from '../../blocks/revise.js';
import { sum } from '../../contract/figures.js';
import { entriesIn, entryNameOf } from '../layout.js';
import type { Shelf } from '../shelf/shelf.js';
import { readChecked, writeChecked } from '../shelf/shelf.js';
import { Writing } from '../writing.js';

/** Small for changes, as a restore holds one piece of every link at once. */
const PIECE_BYTES = { whole: 8 * 1024 * 1024, changes: 512 * 1024 };
const PIECE = 'piece';
const WHOLE = 'whole';
/** Before each bucket's packed ids: its number, their count and their bytes. */
const HEADER_BYTES = 9;

/** What a link's name says of the content up to it. */
export interface LinkFacts {
  /** The `lastModified` of the version that had this content, and its digest. */
  readonly version: number;
  readonly digest: string;
  /** It accounts for the pushes up to this stamp. */
  readonly applied: number;
  /** The revision of the list of erased ids when it was written. */
  readonly checked: number;
}

export interface ChainLink extends LinkFacts {
  readonly position: string;
  /** The position of the link before. Absent for a whole one. */
  readonly base: string | undefined;
  readonly bytes: number;
  /** Its pieces, in order. */
  readonly names: readonly string[];
}

export type Buckets = AsyncIterable<[bucket: number, ids: PackedIds]>;

/** The links of which every piece is there, oldest first. */
export function linksIn(names: readonly string[], folder: string): ChainLink[] {
  const present = new Set(names);
  return entriesIn(names, folder).flatMap(({ name, position, facts }) => {
    const [base, pieces, bytes, version, digest = '', applied, checked] = facts;
    if (base === PIECE) return [];
    const earlier = Array.from({ length: Number(pieces) }, (_, piece) =>
      entryNameOf(folder, position, [PIECE, piece]),
    );
    if (!earlier.every((piece) => present.has(piece))) return [];
    const numbers = {
      bytes: Number(bytes),
      version: Number(version),
      applied: Number(applied),
      checked: Number(checked),
    };
    return [
      { position, base: base === WHOLE ? undefined : base, digest, ...numbers, names: [...earlier, name] },
    ];
  });
}

/** The newest chain that is complete, from its whole link on. Empty if there is none. */
export function chainIn(names: readonly string[], folder: string): ChainLink[] {
  const chains = new Map<string, ChainLink[]>();
  for (const link of linksIn(names, folder)) {
    const before = link.base === undefined ? [] : chains.get(link.base);
    if (before) chains.set(link.position, [...before, link]);
  }
  return [...chains.values()].at(-1) ?? [];
}

export async function writeLink(
  writing: Writing,
  folder: string,
  { base, version, digest, applied, checked }: LinkFacts & Pick<ChainLink, 'base'>,
  buckets: Buckets,
): Promise<void> {
  const { position, shelf } = writing;
  let parts: Buffer[] = [];
  let [pieces, bytes, unwritten] = [0, 0, 0];
  for await (const [bucket, ids] of buckets) {
    if (ids.count === 0) continue;
    if (unwritten >= PIECE_BYTES[base ? 'changes' : 'whole']) {
      await writeChecked(shelf, entryNameOf(folder, position, [PIECE, pieces++]), parts);
      [parts, unwritten] = [[], 0];
    }
    const length = sum(ids.parts.map((part) => part.length));
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeUInt8(bucket, 0);
    header.writeUInt32LE(ids.count, 1);
    header.writeUInt32LE(length, 5);
    // The parts may be views of memory that the next comparison uses again.
    parts.push(header, Buffer.concat(ids.parts));
    bytes += length;
    unwritten += length;
  }
  await writing.put(
    entryNameOf(folder, position, [base ?? WHOLE, pieces, bytes, version, digest, applied, checked]),
    parts,
  );
}

export async function* readLink(
  shelf: Shelf,
  { names }: ChainLink,
): AsyncGenerator<[bucket: number, ids: PackedIds], void> {
  for (const name of names) {
    const piece = await readChecked(shelf, name);
    for (let at = 0, end = 0; at < piece.length; at = end) {
      end = at + HEADER_BYTES + piece.readUInt32LE(at + 5);
      yield [
        piece[at]!,
        { parts: [piece.subarray(at + HEADER_BYTES, end)], count: piece.readUInt32LE(at + 1) },
      ];
    }
  }
}

/** The content at the end of a chain, bucket by bucket. */
export async function* readChain(shelf: Shelf, chain: readonly ChainLink[]): Buckets {
  const readers = chain.map((link) => readLink(shelf, link));
  const ahead = await Promise.all(readers.map(async (reader) => (await reader.next()).value));
  const take = async (link: number, bucket: number): Promise<PackedIds> => {
    const next = ahead[link];
    if (next?.[0] !== bucket) return NO_IDS;
    ahead[link] = (await readers[link]!.next()).value;
    return next[1];
  };
  for (const bucket of BUCKETS) {
    // The changes are added up first, as they are far smaller than the whole.
    let flips = NO_IDS;
    for (let link = 1; link < chain.length; link++) flips = flipIds(flips, await take(link, bucket));
    yield [bucket, flipIds(await take(0, bucket), flips)];
  }
}
