/** Of the packed id at this address, with its length in front. lib/blocks/block.ts has the format. */
export function packedLengthAt(id: u32): u32 {
  const first: u32 = load<u8>(id);
  return first < 0x80 ? 1 + first : 2 + (((first & 0x7f) << 8) | load<u8>(id + 1));
}

/** It copies whole vectors, and so up to 15 bytes more. */
export function copyOver(to: u32, from: u32, length: u32): void {
  for (let done: u32 = 0; done < length; done += 16) v128.store(to + done, v128.load(from + done));
}

export function sameBytes(a: u32, b: u32, length: u32): bool {
  for (let done: u32 = 0; done < length; done += 16) {
    const differing = i8x16.bitmask(i8x16.ne(v128.load(a + done), v128.load(b + done)));
    if (differing !== 0) return done + ctz(differing) >= length;
  }
  return true;
}
