import { isError } from '../../contract/errors.js';
import { peeking } from '../chunks.js';
import { CHUNK_BYTES, MAX_ROW_BYTES } from '../limits.js';
import { type Chunks, isSeekable, type Part, type SeekablePart } from '../part.js';
import type { Rows } from '../rows.js';
import { decompress } from './decompress.js';
import { binaryKind, containerOf, extensionOf, SIGNATURE_BYTES } from './detect.js';
import type { FileFindings, ReadOptions } from './format.js';
import { refusePartitionById } from './nested.js';
import { readText } from './read-text.js';
import { spooled } from './spool.js';
import { textOf } from './text.js';

/** A compressed file, compressed once more on its way by a web server. */
const MAX_LAYERS = 2;

/** Reads one file, whose kind is told by its content: warehouses often write no extension. */
export async function readPart(
  part: Part,
  options: ReadOptions,
  rows: Rows,
  onProgress: (bytes: number) => void,
): Promise<FileFindings> {
  if (options.idPattern !== undefined) rows.requirePattern(options.idPattern);
  const saysParquet = (options.format ?? extensionOf(part.name)) === 'parquet';
  const saysCompressed = /\.(gz|zst)$/i.test(part.name);

  async function parquet(file: SeekablePart): Promise<FileFindings> {
    const { readParquet } = await import('./parquet.js');
    return readParquet(file, options.column, rows, (fraction) => {
      if (file === part) onProgress(Math.round(fraction * file.size));
    });
  }

  async function* counted(): Chunks {
    let bytes = 0;
    for await (const chunk of part.read()) {
      bytes += chunk.length;
      onProgress(bytes);
      for (let at = 0; at < chunk.length; at += CHUNK_BYTES) yield chunk.subarray(at, at + CHUNK_BYTES);
    }
  }

  async function unzip(archive: SeekablePart, layers: number): Promise<FileFindings | undefined> {
    const { filesInZip, onlyDataFile } = await import('./zip.js');
    const files = await filesInZip(archive, rows);
    if (!files.some(({ name }) => name === 'xl/workbook.xml'))
      return unwrap(onlyDataFile(files, rows).read(), layers);
    const { sheetAsCsv } = await import('./workbook.js');
    const asCsv: ReadOptions = { ...options, format: 'csv', delimiter: 'comma' };
    return peeking(sheetAsCsv(files, options.sheet, rows), MAX_ROW_BYTES + 1, (text) =>
      readText(text, asCsv, rows),
    );
  }

  /** Undefined if the part is Parquet that can be read in place, once this stream is closed. */
  function unwrap(content: Chunks, layers: number): Promise<FileFindings | undefined> {
    return peeking(content, SIGNATURE_BYTES, async (peeked) => {
      const container = containerOf(peeked.head);
      if (container === 'gzip' || container === 'zstd' || container === 'zip') {
        if (layers === MAX_LAYERS) throw rows.invalid('it is compressed over and over. Compress it once.');
        if (container === 'zip') return spooled(part.name, peeked.chunks, (copy) => unzip(copy, layers + 1));
        return unwrap(decompress(peeked.chunks, container, part.name), layers + 1);
      }
      if (layers === 0 && saysCompressed && peeked.head.length < 2) {
        throw rows.invalid('the compressed file is cut off. Export or copy it again.');
      }
      if (saysParquet || (container === 'parquet' && options.format === undefined)) {
        return layers === 0 && isSeekable(part) ? undefined : spooled(part.name, peeked.chunks, parquet);
      }
      const text = textOf(peeked, options.encoding, part.name);
      try {
        return await peeking(text, MAX_ROW_BYTES + 1, (opened) => readText(opened, options, rows));
      } catch (error) {
        const kind = isError(error, 'SourceInvalid', 'SourceTooLarge') && (await binaryKind(peeked.head));
        if (!kind) throw error;
        throw rows.invalid(
          `this is ${kind}. Save it as CSV, JSON, Parquet or .xlsx, plain or in gzip, zstd or zip.`,
          part.name,
        );
      }
    });
  }

  const isInPlace = saysParquet && !saysCompressed && isSeekable(part);
  try {
    const findings =
      (isInPlace ? undefined : await unwrap(counted(), 0)) ?? (await parquet(part as SeekablePart));
    if (options.column === undefined) refusePartitionById(options, rows);
    return findings;
  } catch (error) {
    // That would be why no column of ids was found.
    if (isError(error, 'SourceInvalid') && !rows.column) refusePartitionById(options, rows);
    throw error;
  }
}
