import { expect, test } from 'vitest';
import { SLOT_COUNT, slotOf, tagForSlot } from '../../lib/redis/slots.js';

test('each slot has the first tag that a plain search finds, as stored keys depend on it', () => {
  const first = new Map<number, string>();
  for (let number = 0; first.size < SLOT_COUNT; number++) {
    const tag = number.toString(36);
    if (!first.has(slotOf(tag))) first.set(slotOf(tag), tag);
  }
  expect([...first].filter(([slot, tag]) => tagForSlot(slot) !== tag)).toEqual([]);
});
