// Deals packed ids out to their buckets' open blocks. lib/blocks/packer.ts lays out the memory.
import { encode } from './codec';
import { hashFour, hashId } from './hash';
import { copyOver, packedLengthAt } from './packed';

/** Of one bucket's open block. The sums wrap around. */
@unmanaged
class Tally {
  storedBytes: u32;
  bytes: u32;
  ids: u32;
  hashHigh: u32;
  hashLow: u32;
}

/** In place of a bucket: the id may be an erased one. */
const SUSPECT: u32 = 256;

/** What `pack` needs to know of one id. */
@unmanaged
class Label {
  hash: u64;
  length: u32;
  isSuspect: u32;
}

const LABEL_BYTES = u32(offsetof<Label>());

let full: u32 = 0;
let next: u32 = 0;

/** The bucket for which `pack` last stopped, or `SUSPECT`. */
export function fullBucket(): u32 {
  return full;
}

/**
 * Labels the whole ids from address 0 up to `end`, for `pack` to start on, and returns where they end. The filter
 * has `mask + 1` words, and a single one stands for no filter.
 */
export function labelIds(end: u32, labels: u32, filter: u32, mask: u32): u32 {
  let labelsEnd = labels;
  let id: u32 = 0;
  for (let length = packedLengthAt(id); id + length <= end; length = packedLengthAt(id)) {
    const label = changetype<Label>(labelsEnd);
    label.length = length;
    label.isSuspect = 0;
    id += length;
    labelsEnd += LABEL_BYTES;
  }
  hashAll(labels, labelsEnd);
  next = labels;
  if (mask === 0) return id;
  // In a short loop of their own, the CPU waits for many of the filter's words at once.
  for (let at = labels; at < labelsEnd; at += LABEL_BYTES) {
    const label = changetype<Label>(at);
    label.isSuspect = isInFilter(label.hash, filter, mask);
  }
  return id;
}

/** Four at a time, where each has a whole word and one byte of length. */
function hashAll(labels: u32, end: u32): void {
  for (let id: u32 = 0, at = labels; at < end; ) {
    const lengths = i32x4(lengthAt(at, 0), lengthAt(at, 1), lengthAt(at, 2), lengthAt(at, 3));
    const areUsual = i32x4.all_true(i32x4.lt_u(i32x4.sub(lengths, i32x4.splat(5)), i32x4.splat(124)));
    if (areUsual && at + 4 * LABEL_BYTES <= end) {
      const second = id + lengthAt(at, 0);
      const third = second + lengthAt(at, 1);
      const fourth = third + lengthAt(at, 2);
      const ids = i32x4(id, second, third, fourth);
      hashFour(i32x4.add(ids, i32x4.splat(1)), i32x4.add(ids, lengths), at, LABEL_BYTES);
      id = fourth + lengthAt(at, 3);
      at += 4 * LABEL_BYTES;
    } else {
      const label = changetype<Label>(at);
      label.hash = hashId(id + (load<u8>(id) < 0x80 ? 1 : 2), id + label.length);
      id += label.length;
      at += LABEL_BYTES;
    }
  }
}

function lengthAt(labels: u32, index: u32): u32 {
  return changetype<Label>(labels + index * LABEL_BYTES).length;
}

/** After `labelIds`: also suspects each id whose lower case the filter matches, and each that is not ASCII. */
export function suspectInLowerCase(end: u32, labels: u32, filter: u32, mask: u32, room: u32): void {
  for (let id: u32 = 0, at = labels; id < end; at += LABEL_BYTES) {
    const label = changetype<Label>(at);
    const start = id + (load<u8>(id) < 0x80 ? 1 : 2);
    id += label.length;
    let capitals = 0;
    for (let from = start; from < id; from += 16) {
      const bytes = v128.load(from);
      const isCapital = i8x16.lt_u(i8x16.sub(bytes, i8x16.splat(0x41)), i8x16.splat(26));
      const lanes = (1 << min<u32>(id - from, 16)) - 1;
      capitals |= i8x16.bitmask(isCapital) & lanes;
      label.isSuspect |= i8x16.bitmask(bytes) & lanes;
      v128.store(room + from - start, v128.or(bytes, v128.and(isCapital, i8x16.splat(0x20))));
    }
    if (capitals !== 0) label.isSuspect |= isInFilter(hashId(room, room + id - start), filter, mask);
  }
}

function isInFilter(hash: u64, filter: u32, mask: u32): u32 {
  const high = u32(hash >> 32);
  const bits = filterBits(high);
  return u32((load<u32>(filter + 4 * (high & mask)) & bits) === bits);
}

/** Passes over the suspect at which `pack` stopped. Otherwise its next call takes that id. */
export function skip(): void {
  next += LABEL_BYTES;
}

/**
 * Goes on from where it stopped. Returns `end`, or the address of an id that is suspect or does not fit into its block.
 * Without a `prefix`, no id is coded.
 */
export function pack(
  start: u32,
  end: u32,
  tallies: u32,
  blocks: u32,
  stride: u32,
  room: u32,
  prefix: u32,
): u32 {
  for (let id = start, at = next, length: u32 = 0; id < end; id += length, at += LABEL_BYTES) {
    const label = changetype<Label>(at);
    const hash = label.hash;
    length = label.length;
    const bucket = u32(hash >> 56);
    const tally = changetype<Tally>(tallies + bucket * u32(offsetof<Tally>()));

    // What is written past the block's ids is overwritten by the next one, or left out of the block.
    const to = blocks + bucket * stride + tally.storedBytes;
    const coded = prefix === 0 ? 0 : encode(id, prefix, to);
    const storedBytes = tally.storedBytes + (coded === 0 ? length : coded);
    if (label.isSuspect !== 0 || storedBytes > room) {
      full = label.isSuspect !== 0 ? SUSPECT : bucket;
      label.isSuspect = 0;
      next = at;
      return id;
    }
    if (coded === 0) copyOver(to, id, length);
    tally.storedBytes = storedBytes;
    tally.bytes += length;
    tally.ids += 1;
    tally.hashHigh += u32(hash >> 32);
    tally.hashLow += u32(hash);
  }
  return end;
}

/** It must equal `filterBits` of lib/blocks/erased-ids.ts. */
function filterBits(hash: u32): u32 {
  const mixed = hash * 0x9e3779b1;
  return (1 << (mixed >> 27)) | (1 << (mixed >> 22)) | (1 << (mixed >> 17));
}
