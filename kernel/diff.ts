// Compares two versions of a bucket. lib/blocks/diff.ts lays out the memory: the old version's ids from
// address 0, the new version's after them, and then the cells and the marks, both zeroed.
import { decode, storedLengthAt } from './codec';
import { sameBytes } from './packed';

const GOLDEN_RATIO: u64 = 0x9e3779b97f4a7c15;

/**
 * Enters the ids from `start` to `end` in an open-addressed table, and marks each one that was not there yet.
 * Finding an id from before `start` takes its mark away. Returns how many it marked.
 *
 * A cell is zero when free. Otherwise its `addressBits` hold an id's address plus one, and the rest are bits of
 * that id's hash, which spare most comparisons. The marks are one bit for each address.
 */
export function enter(start: u32, end: u32, cells: u32, cellCount: u32, marks: u32, addressBits: u32): u32 {
  let entered: u32 = 0;
  for (let id = start, length: u32 = 0; id < end; id += length) {
    length = storedLengthAt(id);
    const hash = tableHash(id, length);
    for (let probe = hash; ; probe++) {
      const cell = cells + 4 * (probe & (cellCount - 1));
      const held = load<u32>(cell);
      if (held === 0) {
        store<u32>(cell, (hash & ~addressBits) | (id + 1));
        store<u8>(marks + id / 8, load<u8>(marks + id / 8) | markOf(id));
        entered++;
        break;
      }
      const other = (held & addressBits) - 1;
      // An id begins with its length or its tag, so two of different lengths differ at once.
      if ((held ^ hash) > addressBits || !sameBytes(id, other, length)) continue;
      if (other < start) store<u8>(marks + other / 8, load<u8>(marks + other / 8) & ~markOf(other));
      break;
    }
  }
  return entered;
}

/**
 * Decodes the marked ids to `out`, in their order, and lists how far from there each begins. One more entry
 * says where the last one ends. Returns how many ids there are.
 */
export function gather(end: u32, marks: u32, prefix: u32, out: u32, list: u32): u32 {
  let count: u32 = 0;
  let to = out;
  for (let first: u32 = 0; first < end; first += 32) {
    for (let bits = load<u32>(marks + first / 8); bits !== 0; bits &= bits - 1) {
      store<u32>(list + 4 * count++, to - out);
      to = decode(first + ctz(bits), prefix, to);
    }
  }
  store<u32>(list + 4 * count, to - out);
  return count;
}

function markOf(id: u32): u8 {
  return (1 as u8) << u8(id % 8);
}

/** Never stored, so a collision costs only a comparison. */
function tableHash(id: u32, length: u32): u32 {
  let hash: u64 = 0;
  let done: u32 = 0;
  for (; done + 8 < length; done += 8) hash = mix(hash ^ load<u64>(id + done));
  // The shift drops the bytes that lie past the id.
  hash = mix(hash ^ (load<u64>(id + done) << u64(8 * (done + 8 - length))));
  return u32((hash * GOLDEN_RATIO) >> 32);
}

function mix(word: u64): u64 {
  const product = word * GOLDEN_RATIO;
  return product ^ (product >> 32);
}
