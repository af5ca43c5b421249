import type { Readable } from 'node:stream';
import { BufferPool } from '../blocks/buffer-pool.js';
import { CohortSyncError, toError } from '../contract/errors.js';
import type { Chunks } from './part.js';

/** For a large file. Each read is a trip to another thread, so it is read in few. */
export const chunkBuffers: BufferPool = new BufferPool(512 * 1024, 4);

/** For the last reader of a chunk. Chunks come in order, so the one that ends a buffer frees it. */
export function finishChunk(chunk: Buffer): void {
  if (chunk.length > 0 && chunk.byteOffset + chunk.length === chunkBuffers.bytes)
    chunkBuffers.giveBack(chunk);
}

export interface Peeked {
  /** At least as many bytes as were asked for, unless the content is shorter. */
  readonly head: Buffer;
  /** The whole content, head included. */
  readonly chunks: Chunks;
}

/** Lets `use` see how the content starts before it reads it, and closes the content afterwards. */
export async function peeking<T>(
  content: Chunks,
  bytes: number,
  use: (peeked: Peeked) => Promise<T>,
): Promise<T> {
  const iterator = content[Symbol.asyncIterator]();
  const seen: Buffer[] = [];
  async function* replay(): Chunks {
    yield* seen.splice(0);
    for (let next = await iterator.next(); !next.done; next = await iterator.next()) yield next.value;
  }
  try {
    for (let length = 0; length < bytes; ) {
      const next = await iterator.next();
      if (next.done) break;
      seen.push(next.value);
      length += next.value.length;
    }
    return await use({ head: Buffer.concat(seen), chunks: replay() });
  } finally {
    // Not awaited: it queues behind any read ahead, which a silent pipe may never answer.
    iterator.return?.().catch(() => {});
  }
}

/** A response's body. Only time spent waiting for the network counts against `seconds`. */
export async function* download(body: Readable, name: string, seconds: number): Chunks {
  const watch = (): NodeJS.Timeout =>
    setTimeout(() => body.destroy(new Error(`nothing arrived for ${seconds} s`)), seconds * 1000);
  let timer = watch();
  try {
    for await (const chunk of body) {
      clearTimeout(timer);
      yield chunk;
      timer = watch();
    }
  } catch (cause) {
    const message = `The download of ${name} was cut short (${toError(cause).message}). Try again.`;
    throw new CohortSyncError('SourceUnavailable', message, { cause });
  } finally {
    clearTimeout(timer);
  }
}
