import { blockBuffers } from '../blocks/block.js';

const LF = 0x0a;
const MINUS = 0x2d;
const ZERO = 0x30;
const [ARRAY, INTEGER, SIMPLE, STRING] = Buffer.from('*:+$');

/** Node takes a shorter buffer from a slab of its own. */
const SHORTEST_POOLED = 4096;

/** The server's refusal of a command. It has the name that ioredis gives to its own. */
class ReplyError extends Error {
  override readonly name = 'ReplyError';
}

/**
 * Parses RESP2 as it arrives, and keeps no view of its input. A status such as OK becomes text, and other strings Buffers. Those of a block's size
 * are from `blockBuffers`.
 */
export class ReplyParser {
  readonly #onReply: (reply: unknown) => void;
  /** The arrays that are still being filled, the innermost last. */
  readonly #arrays: { readonly items: unknown[]; readonly length: number }[] = [];
  /** The start of a line whose end has not arrived. */
  #line: Buffer | undefined;
  #string: Buffer | undefined;
  /** Of that string and the line ending after it. */
  #arrived = 0;

  constructor(onReply: (reply: unknown) => void) {
    this.#onReply = onReply;
  }

  feed(bytes: Buffer, end: number): void {
    for (let at = 0; at < end; )
      at = this.#string ? this.#readString(this.#string, bytes, at, end) : this.#readLine(bytes, at, end);
  }

  #readString(string: Buffer, bytes: Buffer, start: number, end: number): number {
    const stop = Math.min(end, start + string.length + 2 - this.#arrived);
    if (this.#arrived < string.length) bytes.copy(string, this.#arrived, start, stop);
    this.#arrived += stop - start;
    if (this.#arrived === string.length + 2) {
      this.#string = undefined;
      this.#finish(string);
    }
    return stop;
  }

  #readLine(bytes: Buffer, start: number, end: number): number {
    let stop = start;
    while (stop < end && bytes[stop++] !== LF);
    const isWhole = bytes[stop - 1] === LF;
    if (isWhole && !this.#line) this.#takeLine(bytes, start, stop - 2);
    else {
      const line = Buffer.concat([this.#line ?? Buffer.alloc(0), bytes.subarray(start, stop)]);
      this.#line = isWhole ? undefined : line;
      if (isWhole) this.#takeLine(line, 0, line.length - 2);
    }
    return stop;
  }

  #takeLine(bytes: Buffer, start: number, end: number): void {
    const type = bytes[start];
    if (type === SIMPLE) return this.#finish(bytes.toString('utf8', start + 1, end));
    if (type === MINUS) return this.#finish(new ReplyError(bytes.toString('utf8', start + 1, end)));
    const number = numberIn(bytes, start + 1, end);
    if (type === INTEGER) return this.#finish(number);
    if (type !== STRING && type !== ARRAY) throw new Error('it does not answer as Redis does');
    if (number < 0) return this.#finish(null);
    if (type === STRING) {
      const isPooled = number >= SHORTEST_POOLED && number <= blockBuffers.bytes;
      this.#string = isPooled ? blockBuffers.take(number) : Buffer.allocUnsafe(number);
      this.#arrived = 0;
    } else if (number === 0) this.#finish([]);
    else this.#arrays.push({ items: [], length: number });
  }

  #finish(value: unknown): void {
    const array = this.#arrays.at(-1);
    if (!array) this.#onReply(value);
    else if (array.items.push(value) === array.length) this.#finish(this.#arrays.pop()!.items);
  }
}

function numberIn(bytes: Buffer, start: number, end: number): number {
  if (bytes[start] === MINUS) return -numberIn(bytes, start + 1, end);
  let number = 0;
  for (let at = start; at < end; at++) number = number * 10 + (bytes[at]! - ZERO);
  return number;
}
