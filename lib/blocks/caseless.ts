// An email address or a UUID names one person in any letter case. Every other id is exact.

import type { IdTest } from './erased-ids.js';
import { MAX_ID_BYTES } from './id.js';

const EMAIL = /^[^\s@]+@[^\s@]+\.[^\s@]+$/;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

export function isCaseless(id: string): boolean {
  return EMAIL.test(id) || UUID.test(id);
}

/** The one spelling that stands for all of a person's. */
export function foldCase(id: string): string {
  return isCaseless(id) ? id.toLowerCase() : id;
}

/** Reused, as this runs for every id of a cohort. */
const lowered = Buffer.alloc(MAX_ID_BYTES);

/** Whether `has` holds for the lower-case spelling of an id that is caseless and has capitals. */
export function hasInLowerCase(has: IdTest, bytes: Uint8Array, start: number, end: number): boolean {
  let [capitals, highBits] = [0, 0];
  for (let at = start; at < end; at++) {
    const byte = bytes[at]!;
    const isCapital = Number(byte >= 0x41 && byte <= 0x5a);
    capitals |= isCapital;
    highBits |= byte & 0x80;
    lowered[at - start] = byte | (isCapital << 5);
  }
  // Nearly all ids end here, without being decoded.
  if (!highBits && !(capitals && has(lowered, 0, end - start))) return false;
  const folded = Buffer.from(
    foldCase(Buffer.from(bytes.buffer, bytes.byteOffset + start, end - start).toString()),
  );
  return has(folded, 0, folded.length);
}
