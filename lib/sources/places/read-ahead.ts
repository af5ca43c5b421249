import { buffer } from 'node:stream/consumers';
import { REQUESTS_AT_ONCE } from '../limits.js';
import type { Chunks } from '../part.js';
import type { FolderEntry } from './folder.js';

/** A larger part takes longer to arrive than to ask for, and is streamed when its turn comes. */
export const SMALL_PART_BYTES = 1 << 20;

/** The same parts, to be read in order. While one is read, the small ones after it are fetched whole. */
export function readingAhead(parts: readonly FolderEntry[]): readonly FolderEntry[] {
  if (parts.length < 2) return parts;
  const fetched = new Map<number, Promise<Buffer>>();
  let next = 0;

  async function* contentOf(at: number, range?: [number, number]): Chunks {
    for (const earlier of fetched.keys()) if (earlier < at) fetched.delete(earlier);
    for (; next < Math.min(at + REQUESTS_AT_ONCE, parts.length); next++) {
      if (parts[next]!.size > SMALL_PART_BYTES) continue;
      const content = buffer(parts[next]!.read());
      // A failure surfaces at the part's turn; until then it must not count as unhandled.
      content.catch(() => {});
      fetched.set(next, content);
    }
    const content = await fetched.get(at);
    if (content) yield range ? content.subarray(...range) : content;
    else yield* range ? parts[at]!.readRange!(...range) : parts[at]!.read();
  }
  return parts.map((part, at) => ({
    ...part,
    read: () => contentOf(at),
    readRange: (start, end) => contentOf(at, [start, end]),
  }));
}
