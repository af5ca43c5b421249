// Part of the stored format. Both functions must equal `hashId` of lib/blocks/hash.ts.

export function hashId(start: u32, end: u32): u64 {
  const length = end - start;
  let high: u32 = 0x243f6a88 ^ length;
  let low: u32 = 0x13198a2e;

  const last = length >= 4 ? load<u32>(end - 4) : shortWord(start, end);
  for (let at = start; at < end; at += 4) {
    const word = select<u32>(load<u32>(at), last, at + 4 < end);
    high = rotl<u32>(high + word * 0x85ebca77, 13) * 0x9e3779b1;
    low = rotl<u32>(low ^ (word * 0x27d4eb2f), 17) * 0xc2b2ae3d + high;
  }

  high = avalanche(high + low);
  low = avalanche(low + high);
  return (u64(high + low) << 32) | u64(low);
}

/** Stores the hashes of four ids of at least 4 bytes, `stride` apart. */
export function hashFour(starts: v128, ends: v128, to: u32, stride: u32): void {
  const four = i32x4.splat(4);
  const lasts = i32x4.sub(ends, four);
  let high = v128.xor(i32x4.splat(0x243f6a88), i32x4.sub(ends, starts));
  let low = i32x4.splat(0x13198a2e);

  for (let at = starts, goesOn = i32x4.splat(-1); v128.any_true(goesOn); goesOn = i32x4.lt_s(at, ends)) {
    const words = wordsAt(i32x4.min_s(at, lasts));
    const nextHigh = times(rotated(i32x4.add(high, times(words, 0x85ebca77)), 13), 0x9e3779b1);
    const nextLow = i32x4.add(
      times(rotated(v128.xor(low, times(words, 0x27d4eb2f)), 17), 0xc2b2ae3d),
      nextHigh,
    );
    high = v128.bitselect(nextHigh, high, goesOn);
    low = v128.bitselect(nextLow, low, goesOn);
    at = i32x4.add(at, four);
  }

  high = avalancheFour(i32x4.add(high, low));
  low = avalancheFour(i32x4.add(low, high));
  high = i32x4.add(high, low);
  const first = i32x4.shuffle(low, high, 0, 4, 1, 5);
  const second = i32x4.shuffle(low, high, 2, 6, 3, 7);
  v128.store64_lane(to, first, 0);
  v128.store64_lane(to + stride, first, 1);
  v128.store64_lane(to + 2 * stride, second, 0);
  v128.store64_lane(to + 3 * stride, second, 1);
}

function shortWord(start: u32, end: u32): u32 {
  let word: u32 = 0;
  for (let at = start; at < end; at++) word = (word << 8) | load<u8>(at);
  return word;
}

function avalanche(word: u32): u32 {
  let mixed = (word ^ (word >> 16)) * 0x85ebca6b;
  mixed = (mixed ^ (mixed >> 13)) * 0xc2b2ae35;
  return mixed ^ (mixed >> 16);
}

function avalancheFour(words: v128): v128 {
  let mixed = times(v128.xor(words, i32x4.shr_u(words, 16)), 0x85ebca6b);
  mixed = times(v128.xor(mixed, i32x4.shr_u(mixed, 13)), 0xc2b2ae35);
  return v128.xor(mixed, i32x4.shr_u(mixed, 16));
}

function wordsAt(at: v128): v128 {
  let words = v128.load32_zero(i32x4.extract_lane(at, 0));
  words = v128.load32_lane(i32x4.extract_lane(at, 1), words, 1);
  words = v128.load32_lane(i32x4.extract_lane(at, 2), words, 2);
  return v128.load32_lane(i32x4.extract_lane(at, 3), words, 3);
}

function times(words: v128, factor: u32): v128 {
  return i32x4.mul(words, i32x4.splat(factor));
}

function rotated(words: v128, bits: i32): v128 {
  return v128.or(i32x4.shl(words, bits), i32x4.shr_u(words, 32 - bits));
}
