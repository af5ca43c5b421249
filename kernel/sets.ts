// Set algebra on one bucket of several cohorts. lib/blocks/candidates.ts lays out the memory: a zeroed table from
// address 0, then the packed ids that it names, and then the ids that a call is given.
import { copyOver, packedLengthAt, sameBytes } from './packed';

/** Of an open-addressed table. */
@unmanaged
class Cell {
  /** The id's address. It is zero in a free cell. */
  id: u32;
  /** Bits of its hash, which spare most comparisons. */
  tag: u16;
  /** Where it stands. The caller gives the numbers their meaning. */
  round: u16;
}

const CELL_BYTES = u32(offsetof<Cell>());
const MIXER: u64 = 0x9e3779b97f4a7c15;

/** Enters the ids that are new, in round 1, and moves them together at `start`. Returns where they now end. */
export function enlist(start: u32, end: u32, cellCount: u32): u32 {
  let to = start;
  for (let id = start, length: u32 = 0; id < end; id += length) {
    length = packedLengthAt(id);
    const hash = quickHash(id, length);
    const cell = cellFor(id, length, hash, cellCount);
    if (cell.id !== 0) continue;
    if (to !== id) memory.copy(to, id, length);
    cell.id = to;
    cell.tag = u16(hash >> 16);
    cell.round = 1;
    to += length;
  }
  return to;
}

/** Takes those of these ids that are in round `from` to round `to`. Returns how many they are. */
export function advance(start: u32, end: u32, cellCount: u32, from: u32, to: u32): u32 {
  let count: u32 = 0;
  for (let id = start, length: u32 = 0; id < end; id += length) {
    length = packedLengthAt(id);
    const cell = cellFor(id, length, quickHash(id, length), cellCount);
    if (u32(cell.round) !== from) continue;
    cell.round = u16(to);
    count++;
  }
  return count;
}

/** Of the ids in this round, puts out those whose keyed hash, modulo `lots`, is not below `kept`. */
export function sample(cellCount: u32, round: u32, key: u32, lots: u32, kept: u32): void {
  for (let at: u32 = 0; at < cellCount * CELL_BYTES; at += CELL_BYTES) {
    const cell = changetype<Cell>(at);
    if (u32(cell.round) !== round) continue;
    const id = cell.id;
    const hash = sipHash(id + (load<u8>(id) < 0x80 ? 1 : 2), id + packedLengthAt(id), key);
    if (hash % u64(lots) >= u64(kept)) cell.round = 0;
  }
}

/** Copies the ids in this round to `list + 8`. The two words at `list` then hold their count and their bytes. */
export function collect(cellCount: u32, round: u32, list: u32): void {
  let to = list + 8;
  let count: u32 = 0;
  for (let at: u32 = 0; at < cellCount * CELL_BYTES; at += CELL_BYTES) {
    const cell = changetype<Cell>(at);
    if (u32(cell.round) !== round) continue;
    const length = packedLengthAt(cell.id);
    copyOver(to, cell.id, length);
    to += length;
    count++;
  }
  store<u32>(list, count);
  store<u32>(list + 4, to - list - 8);
}

/** The id's own cell, or else the free one that it would take. */
function cellFor(id: u32, length: u32, hash: u64, cellCount: u32): Cell {
  let at = u32(hash >> 32);
  let cell = changetype<Cell>(CELL_BYTES * (at & (cellCount - 1)));
  // Packed ids begin with their lengths, so two of different lengths differ at once.
  while (cell.id !== 0 && !(cell.tag === u16(hash >> 16) && sameBytes(id, cell.id, length)))
    cell = changetype<Cell>(CELL_BYTES * (++at & (cellCount - 1)));
  return cell;
}

/** Never stored, so a collision costs only a comparison. */
function quickHash(id: u32, length: u32): u64 {
  let hash: u64 = 0;
  let done: u32 = 0;
  for (; done + 8 < length; done += 8) hash = rotl<u64>((hash ^ load<u64>(id + done)) * MIXER, 32);
  hash = (hash ^ (load<u64>(id + done) << u64(8 * (done + 8 - length)))) * MIXER;
  return (hash ^ (hash >> 32)) * MIXER;
}

/** SipHash-2-4, with the 16 bytes at `key`. It decides who is in a sample, so it never changes. */
function sipHash(start: u32, end: u32, key: u32): u64 {
  let v0 = load<u64>(key) ^ 0x736f6d6570736575;
  let v1 = load<u64>(key + 8) ^ 0x646f72616e646f6d;
  let v2 = load<u64>(key) ^ 0x6c7967656e657261;
  let v3 = load<u64>(key + 8) ^ 0x7465646279746573;
  // The last word has the odd bytes and the length. One more turn, with no word, finishes.
  const last = end - ((end - start) & 7);
  for (let at = start; at <= last + 8; at += 8) {
    let word: u64 = 0;
    if (at < last) word = load<u64>(at);
    else if (at === last)
      word = (load<u64>(at) & ((u64(1) << u64(8 * (end - at))) - 1)) | (u64(end - start) << 56);
    else v2 ^= 0xff;
    v3 ^= word;
    for (let rounds = at > last ? 4 : 2; rounds > 0; rounds--) {
      v0 += v1;
      v1 = rotl<u64>(v1, 13) ^ v0;
      v2 += v3;
      v3 = rotl<u64>(v3, 16) ^ v2;
      v0 = rotl<u64>(v0, 32) + v3;
      v3 = rotl<u64>(v3, 21) ^ v0;
      v2 += v1;
      v1 = rotl<u64>(v1, 17) ^ v2;
      v2 = rotl<u64>(v2, 32);
    }
    v0 ^= word;
  }
  return v0 ^ v1 ^ v2 ^ v3;
}
