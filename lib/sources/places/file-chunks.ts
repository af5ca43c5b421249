import { open } from 'node:fs/promises';
import { chunkBuffers } from '../chunks.js';
import type { Chunks } from '../part.js';

/** A file's content in buffers from `chunkBuffers`. The next is read while the caller works on one. */
export async function* fileChunks(path: string): Chunks {
  const file = await open(path);
  const read = (): Promise<Buffer> => {
    const chunk = file
      .read(chunkBuffers.take())
      .then(({ buffer, bytesRead }) => buffer.subarray(0, bytesRead));
    // A failure surfaces at a later await; until then it must not count as unhandled.
    chunk.catch(() => {});
    return chunk;
  };
  try {
    for (let chunk = await read(); chunk.length > 0; ) {
      const next = read();
      yield chunk;
      chunk = await next;
    }
  } finally {
    await file.close();
  }
}
