/**
 * Buffers of one size, to be used again. V8 collects all garbage each time that some tens of megabytes of new
 * buffers have been made, which cost a large refresh a third of its CPU.
 *
 * Giving back is optional, and only for whoever has the last view of a buffer.
 */
export class BufferPool {
  readonly bytes: number;
  readonly #most: number;
  readonly #free: ArrayBufferLike[] = [];
  readonly #lent = new WeakSet<ArrayBufferLike>();

  /** It keeps at most `most` unused buffers. */
  constructor(bytes: number, most: number) {
    this.bytes = bytes;
    this.#most = most;
  }

  /** Its content is whatever was left in it. */
  take(length: number = this.bytes): Buffer {
    const memory = this.#free.pop() ?? Buffer.allocUnsafeSlow(this.bytes).buffer;
    this.#lent.add(memory);
    return Buffer.from(memory, 0, length);
  }

  /** Takes a view of any part of the buffer. One from elsewhere is left alone. */
  giveBack({ buffer }: Uint8Array): void {
    if (this.#lent.delete(buffer) && this.#free.length < this.#most) this.#free.push(buffer);
  }
}
