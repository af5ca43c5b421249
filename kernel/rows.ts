// Takes the ids of ordinary rows from a text. lib/sources/formats/usual-rows.ts lays out the memory.
import { copyOver } from './packed';

// The tables of lib/sources/id-traits.ts and odd-rows.ts. The traits of each byte are at address 0.
const SHAPES: u32 = 256;
const SEARCHED: u32 = 768;
const OPENINGS: u32 = 1792;
const COUNTS: u32 = 2816;
const LONGEST: u32 = 63;

const DIGIT: u32 = 1;
const LETTER: u32 = 2;
const AT: u32 = 4;
const SYNTAX: u32 = 64;
/** Beside the traits. */
const CAPITAL: u32 = 256;

const MAX_ID_BYTES: u32 = 1024;
const LF: u32 = 0x0a;
const QUOTE: u32 = 0x22;
const DOT: u32 = 0x2e;
const ZERO: u32 = 0x30;

/** What a column holds, unless it is of no interest. */
const IDS: u8 = 1;
const FLAG: u8 = 2;

@unmanaged
class Scan {
  /** LF for a list, whose quotes are left to the caller. */
  delimiter: u32;
  /** Where the columns' kinds start and end. */
  columns: u32;
  columnsEnd: u32;
  takesIds: u32;
  mindsCase: u32;

  /** How many rows were taken, and where their packed ids end. */
  taken: u32;
  packedEnd: u32;
  /** Of the row that was not. Its end is zero unless it has the right cells, on one line, and raises no flag. */
  rowEnd: u32;
  idStart: u32;
  idEnd: u32;
  /** With `SYNTAX` if the cell may be anything but the id itself. */
  traits: u32;
}

let traits: u32 = 0;

/** Packs the ids of rows for as long as they are ordinary, and returns the start of the first that is not. The text ends with LF. */
export function takeRows(start: u32, end: u32, packed: u32, scanAt: u32): u32 {
  const scan = changetype<Scan>(scanAt);
  const delimiter = scan.delimiter;
  const lastColumn = scan.columnsEnd - 1;
  let row = start;
  let taken: u32 = 0;
  scan.rowEnd = 0;
  while (row < end) {
    let at = row;
    let id = row;
    let length: u32 = 0;
    let column = scan.columns;
    for (; column <= lastColumn; column++) {
      const isQuoted = delimiter !== LF && load<u8>(at) === QUOTE;
      const cell = at + u32(isQuoted);
      if (load<u8>(column) === IDS) {
        at = idEndFrom(cell, isQuoted ? QUOTE : delimiter);
        id = cell;
        length = at - cell;
      } else {
        at = isQuoted ? quotedEndFrom(cell) : nextOf(cell, delimiter);
        if (load<u8>(column) === FLAG && !saysNo(cell, at - cell)) break;
      }
      if (isQuoted && load<u8>(at++) !== QUOTE) break;
      if (load<u8>(at++) !== (column === lastColumn ? LF : delimiter)) break;
    }
    if (column <= lastColumn) break;

    if (mayMeanMore(id, length)) traits |= SYNTAX;
    if (!scan.takesIds || !countIfOrdinary(id, length, scan.mindsCase)) {
      scan.rowEnd = at;
      scan.idStart = id;
      scan.idEnd = id + length;
      scan.traits = traits & 0xff;
      break;
    }
    if (length >= 0x80) store<u8>(packed++, 0x80 | (length >> 8));
    store<u8>(packed++, length);
    copyOver(packed, id, length);
    packed += length;
    taken++;
    row = at;
  }
  scan.taken = taken;
  scan.packedEnd = packed;
  return row;
}

/** Finds the next LF or `stop`, and notes the traits of what comes before it. */
function idEndFrom(start: u32, stop: u32): u32 {
  let found: u32 = 0;
  let at = start;
  let length: u32 = 16;
  for (; length === 16; at += length) {
    const bytes = v128.load(at);
    const digits = among(bytes, 0x30, 10);
    const capitals = among(bytes, 0x41, 26);
    const letters = capitals | among(bytes, 0x61, 26);
    for (let others = 0xffff & ~(digits | letters); others !== 0; others &= others - 1) {
      const byte: u32 = load<u8>(at + ctz(others));
      if (byte === LF || byte === stop) {
        length = ctz(others);
        break;
      }
      found |= load<u8>(byte);
    }
    const inside: u32 = (1 << length) - 1;
    found |= u32((digits & inside) !== 0) * DIGIT;
    found |= u32((letters & inside) !== 0) * LETTER;
    found |= u32((capitals & inside) !== 0) * CAPITAL;
  }
  traits = found;
  return at;
}

/** A bit for each byte that is one of `count` from `first` up. */
function among(bytes: v128, first: i8, count: i8): u32 {
  return i8x16.bitmask(i8x16.lt_s(i8x16.add(bytes, i8x16.splat(-128 - first)), i8x16.splat(-128 + count)));
}

/** The next LF, quote or `stop`. */
function nextOf(start: u32, stop: u32): u32 {
  let at = start - 16;
  let found = 0;
  while (found === 0) {
    at += 16;
    const bytes = v128.load(at);
    const marks = v128.or(i8x16.eq(bytes, i8x16.splat(i8(LF))), i8x16.eq(bytes, i8x16.splat(i8(QUOTE))));
    found = i8x16.bitmask(v128.or(marks, i8x16.eq(bytes, i8x16.splat(i8(stop)))));
  }
  return at + ctz(found);
}

/** The next LF, or quote that is not doubled. */
function quotedEndFrom(start: u32): u32 {
  let at = nextOf(start, LF);
  while (load<u16>(at) === 0x2222) at = nextOf(at + 2, LF);
  return at;
}

/** Empty, `0`, `f` or `false`. */
function saysNo(cell: u32, length: u32): bool {
  if (length === 1) return load<u8>(cell) === ZERO || load<u8>(cell) === 0x66;
  return (
    length === 0 || (length === 5 && ((load<u64>(cell) << 24) | 0x2020202020000000) === 0x65736c6166000000)
  );
}

/** It may be empty, too long, NULL, or a number that a spreadsheet has rounded. */
function mayMeanMore(id: u32, length: u32): bool {
  if (length - 1 >= MAX_ID_BYTES || (length === 4 && (load<u8>(id) | 0x20) === 0x6e)) return true;
  const first = id + u32(load<u8>(id) === 0x2d);
  return load<u8>(first, 1) === DOT && u32(load<u8>(first)) - ZERO < 10;
}

/** It must take only ids that `SchemeFilter` would pass and `OddRows.see` would merely count. */
function countIfOrdinary(id: u32, length: u32, mindsCase: u32): bool {
  if (traits & SYNTAX || (mindsCase && (traits & (AT | CAPITAL)) === (AT | CAPITAL))) return false;
  const first: u32 = load<u8>(id);
  const mayHeadHashes = first === 0x68 && load<u8>(id, 6) === 0x5f;
  if (mayHeadHashes || (load<u32>(4 * first, OPENINGS) >> length) & 1) return false;
  if (!(traits & LETTER) && hasZeroFraction(id, id + length)) return false;

  const kind = traits & 0xff;
  const shape = load<u16>(2 * kind, SHAPES) + min(length, LONGEST);
  const count = load<i32>(4 * shape, COUNTS);
  if (count < load<i32>(4 * kind, SEARCHED)) return false;
  store<i32>(4 * shape, count + 1, COUNTS);
  return true;
}

function hasZeroFraction(start: u32, end: u32): bool {
  let at = end - 1;
  while (at > start && load<u8>(at) === ZERO) at--;
  return at < end - 1 && load<u8>(at) === DOT;
}
