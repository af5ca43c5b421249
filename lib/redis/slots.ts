import calculateSlot from 'cluster-key-slot';
import { MAX_ID_BYTES } from '../blocks/id.js';
import type { Key } from './commands.js';

export const SLOT_COUNT = 16_384;

export function slotOf(key: Key): number {
  return calculateSlot(key);
}

/** Gives the slot of the key made of `prefix` and an id, without making the key. */
export function slotsUnder(prefix: Buffer): (bytes: Uint8Array, start: number, end: number) => number {
  const scratch = Buffer.concat([prefix], prefix.length + MAX_ID_BYTES);
  const keysByLength: Buffer[] = [];
  return (bytes, start, end) => {
    let at = prefix.length;
    for (let from = start; from < end; from++) scratch[at++] = bytes[from]!;
    return slotOf((keysByLength[at] ??= scratch.subarray(0, at)));
  };
}

const TWO_DIGITS = 36 * 36;

/** By slot, the first tag of up to two digits, and the first two digits that may end a longer one. */
let firsts: { readonly whole: Map<number, string>; readonly endings: Map<number, string> } | undefined;

const tags = new Map<number, string>();

/**
 * The first base-36 number that, as a hash tag, puts a key in this slot. A slot is a CRC, and so the XOR of the
 * slots of a tag's parts. That spares trying tens of thousands of tags in each process.
 */
export function tagForSlot(slot: number): string {
  firsts ??= { whole: firstBySlot(1), endings: firstBySlot(2) };
  let tag = tags.get(slot) ?? firsts.whole.get(slot);
  for (let start = 1; tag === undefined; start++) {
    const ending = firsts.endings.get(slot ^ slotOf(`${start.toString(36)}\0\0`));
    tag = ending && start.toString(36) + ending;
  }
  tags.set(slot, tag);
  return tag;
}

function firstBySlot(leastDigits: number): Map<number, string> {
  const all = Array.from({ length: TWO_DIGITS }, (_, number) =>
    number.toString(36).padStart(leastDigits, '0'),
  );
  return new Map(all.reverse().map((tag) => [slotOf(tag), tag]));
}
