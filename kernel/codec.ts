// Turns ids into coded ones and back. lib/blocks/codec.ts has the format.
// A prefix is passed as the address of a packed id.
import { copyOver, packedLengthAt, sameBytes } from './packed';

const UUID: u32 = 0x90;
const UPPER_UUID: u32 = 0x91;
/** Each of these is the tag for one digit, and the tags after it are for more. */
const UPPER_HEX: u32 = 0xa0;
const HEX: u32 = 0xc0;

const UUID_CHARACTERS: u32 = 36;
const UUID_BYTES: u32 = 17;
const SMALL_A: i8 = 0x61;
const CAPITAL_A: i8 = 0x41;
const DASH: u8 = 0x2d;

/** Of the id at this address, coded or not. */
export function storedLengthAt(id: u32): u32 {
  const tag: u32 = load<u8>(id);
  if (tag >= HEX) return 2 + (tag - HEX) / 2;
  if (tag < UUID) return packedLengthAt(id);
  return tag < UPPER_HEX ? UUID_BYTES : 2 + (tag - UPPER_HEX) / 2;
}

/** Writes the code of a packed id, and returns its length. Zero if it has none. It may write 48 bytes either way. */
export function encode(id: u32, prefix: u32, to: u32): u32 {
  const prefixLength: u32 = load<u8>(prefix);
  const length = load<u8>(id) - prefixLength;
  // With a prefix of at most 32 bytes, this also turns away an id that is shorter, or has two bytes of length.
  if (length - 1 >= 64 || !sameBytes(id + 1, prefix + 1, prefixLength)) return 0;

  const rest = id + 1 + prefixLength;
  let tag: u32 = 0;
  if (length === UUID_CHARACTERS && hasDashes(rest)) {
    if (encodeUuid(rest, SMALL_A, to + 1)) tag = UUID;
    else if (encodeUuid(rest, CAPITAL_A, to + 1)) tag = UPPER_UUID;
  } else if (encodeHex(rest, length, SMALL_A, to + 1)) tag = HEX + length - 1;
  else if (length <= 32 && encodeHex(rest, length, CAPITAL_A, to + 1)) tag = UPPER_HEX + length - 1;
  if (tag === 0) return 0;
  store<u8>(to, tag);
  return tag < UPPER_HEX ? UUID_BYTES : 1 + (length + 1) / 2;
}

/** Writes a stored id as a packed one, and returns where that ends. */
export function decode(id: u32, prefix: u32, to: u32): u32 {
  const tag: u32 = load<u8>(id);
  if (tag < UUID) {
    const length = packedLengthAt(id);
    copyOver(to, id, length);
    return to + length;
  }
  const rest = to + 1 + load<u8>(prefix);
  copyOver(to, prefix, rest - to);
  const a = tag === UUID || tag >= HEX ? SMALL_A : CAPITAL_A;
  const length = tag < UPPER_HEX ? UUID_CHARACTERS : 1 + tag - (tag < HEX ? UPPER_HEX : HEX);
  if (tag < UPPER_HEX) decodeUuid(id + 1, a, rest);
  else
    for (let done: u32 = 0; done < length; done += 16)
      v128.store(rest + done, digitsAt(id + 1 + done / 2, a));
  store<u8>(to, rest + length - to - 1);
  return rest + length;
}

/** Decodes the ids from `start` to `end`, and returns where the packed ids end. */
export function decodeAll(start: u32, end: u32, prefix: u32, to: u32): u32 {
  for (let id = start; id < end; id += storedLengthAt(id)) to = decode(id, prefix, to);
  return to;
}

function hasDashes(at: u32): bool {
  return (
    load<u8>(at, 8) === DASH &&
    load<u8>(at, 13) === DASH &&
    load<u8>(at, 18) === DASH &&
    load<u8>(at, 23) === DASH
  );
}

function encodeHex(at: u32, length: u32, a: i8, to: u32): bool {
  const lanes = i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  for (let done: u32 = 0; done < length; done += 16) {
    const isInside = i8x16.lt_s(lanes, i8x16.splat(i8(length - done)));
    if (!storeValues(v128.and(valuesOf(v128.load(at + done), a), isInside), to + done / 2)) return false;
  }
  return true;
}

function encodeUuid(at: u32, a: i8, to: u32): bool {
  const middle = v128.load(at, 16);
  const first = i8x16.shuffle(v128.load(at), middle, 0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 14, 15, 16, 17);
  const last = i8x16.shuffle(
    middle,
    v128.load(at, 20),
    3,
    4,
    5,
    6,
    20,
    21,
    22,
    23,
    24,
    25,
    26,
    27,
    28,
    29,
    30,
    31,
  );
  return storeValues(valuesOf(first, a), to) && storeValues(valuesOf(last, a), to + 8);
}

function decodeUuid(at: u32, a: i8, to: u32): void {
  const dashes = i8x16.splat(DASH);
  const first = digitsAt(at, a);
  const last = digitsAt(at + 8, a);
  const middle = i8x16.shuffle(first, last, 14, 15, 16, 17, 18, 19, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  v128.store(to, i8x16.shuffle(first, dashes, 0, 1, 2, 3, 4, 5, 6, 7, 16, 8, 9, 10, 11, 16, 12, 13));
  v128.store(to + 20, last);
  store<u64>(
    to + 16,
    i64x2.extract_lane(i8x16.shuffle(middle, dashes, 0, 1, 16, 2, 3, 4, 5, 16, 0, 0, 0, 0, 0, 0, 0, 0), 0),
  );
}

/** The value of each digit, given the digit for ten. It is over 15 for any other character. */
function valuesOf(characters: v128, a: i8): v128 {
  const ten = i8x16.splat(10);
  const digits = i8x16.sub(characters, i8x16.splat(0x30));
  const letters = i8x16.add_sat_u(i8x16.sub(characters, i8x16.splat(a)), ten);
  return v128.bitselect(digits, letters, i8x16.lt_u(digits, ten));
}

/** Stores 16 digits in 8 bytes, unless one is no digit. */
function storeValues(values: v128, to: u32): bool {
  if (v128.any_true(v128.and(values, i8x16.splat(-16)))) return false;
  const pairs = i16x8.shr_u(v128.or(i16x8.shl(values, 12), values), 8);
  store<u64>(to, i64x2.extract_lane(i8x16.narrow_i16x8_u(pairs, pairs), 0));
  return true;
}

/** The 16 digits that 8 bytes stand for. */
function digitsAt(at: u32, a: i8): v128 {
  const pairs = v128.load8x8_u(at);
  const values = v128.and(v128.or(i16x8.shr_u(pairs, 4), i16x8.shl(pairs, 8)), i8x16.splat(15));
  const isLetter = i8x16.gt_s(values, i8x16.splat(9));
  return i8x16.add(values, v128.bitselect(i8x16.splat(a - 10), i8x16.splat(0x30), isLetter));
}
