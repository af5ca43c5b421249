import { isUtf8 } from 'node:buffer';
import { CohortSyncError } from '../../contract/errors.js';
import type { Peeked } from '../chunks.js';
import { finishChunk } from '../chunks.js';
import { MAX_ROW_BYTES } from '../limits.js';
import type { Chunks } from '../part.js';
import type { Rows } from '../rows.js';

export const LF = 0x0a;
const CR = 0x0d;

/** The content as UTF-8, not yet validated, with no byte-order mark and with LF for every line ending. */
export function textOf({ head, chunks }: Peeked, encoding: string | undefined, name: string): Chunks {
  const mark = head.toString('hex', 0, 3);
  if (mark === 'efbbbf') return withLineFeeds(skipping(chunks, 3));
  const label = { fffe: 'utf-16le', feff: 'utf-16be' }[mark.slice(0, 4)] ?? encoding ?? 'utf-8';
  return withLineFeeds(
    new TextDecoder(label).encoding === 'utf-8' ? chunks : transcoded(chunks, label, name),
  );
}

async function* skipping(chunks: Chunks, bytes: number): Chunks {
  let left = bytes;
  for await (const chunk of chunks) {
    yield chunk.subarray(left);
    left = Math.max(0, left - chunk.length);
  }
}

async function* transcoded(chunks: Chunks, encoding: string, name: string): Chunks {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const decode = (chunk?: Buffer): Buffer => {
    try {
      return Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
    } catch (cause) {
      const message = `${name} is cut off, or is not valid ${encoding}. Check the file and --encoding.`;
      throw new CohortSyncError('SourceInvalid', message, { cause });
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  yield decode();
}

async function* withLineFeeds(chunks: Chunks): Chunks {
  let afterReturn = false;
  for await (const chunk of chunks) {
    if (!afterReturn && !chunk.includes(CR)) {
      yield chunk;
      continue;
    }
    const text = Buffer.allocUnsafe(chunk.length);
    let length = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (byte !== LF || !afterReturn) text[length++] = byte === CR ? LF : byte;
      afterReturn = byte === CR;
    }
    yield text.subarray(0, length);
  }
}

/**
 * The text in valid blocks of whole lines, each ending with LF. When it asks for the next block, the
 * caller must have set `rows.position` to the last line that it was given. Chunks are far shorter than
 * the longest row allowed, so only a line that straddles them is measured. A block is valid until the next.
 */
export async function* lineBlocks(text: Chunks, rows: Rows): Chunks {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of text) {
    const firstEnd = chunk.indexOf(LF);
    if (rest.length + (firstEnd < 0 ? chunk.length : firstEnd) > MAX_ROW_BYTES) {
      rows.position++;
      throw rows.tooLong();
    }
    // Only the line that straddles two chunks is copied.
    const [start, end] = [firstEnd + 1, chunk.lastIndexOf(LF) + 1];
    if (start > 0)
      yield requireUtf8(Buffer.concat([rest, chunk.subarray(0, start)]), rows.position + 1, rows);
    if (end > start) yield requireUtf8(chunk.subarray(start, end), rows.position + 1, rows);
    rest = Buffer.concat(start > 0 ? [chunk.subarray(end)] : [rest, chunk]);
    finishChunk(chunk);
    await rows.pause();
  }
  rows.endsAbruptly = rest.length > 0;
  if (rest.length > 0) yield requireUtf8(Buffer.concat([rest, Buffer.of(LF)]), rows.position + 1, rows);
}

/** Passes over those of a block's lines that belong to the file's header. */
export function belowHeader(block: Buffer, headerLines: number, rows: Rows): Buffer {
  let start = 0;
  for (; rows.position < headerLines && start < block.length; rows.position++)
    start = block.indexOf(LF, start) + 1;
  return block.subarray(start);
}

export function requireUtf8(block: Buffer, firstLine: number, rows: Rows): Buffer {
  if (isUtf8(block)) return block;
  const lines = block.toString('latin1').split('\n');
  rows.position = firstLine + lines.findIndex((line) => !isUtf8(Buffer.from(line, 'latin1')));
  throw rows.invalid(
    'the text is not valid UTF-8. Save it as UTF-8, or pass --encoding, such as --encoding windows-1252.',
  );
}
