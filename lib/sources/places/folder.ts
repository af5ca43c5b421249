import { text } from 'node:stream/consumers';
import type { z } from 'zod';
import { CohortSyncError } from '../../contract/errors.js';
import type { ListedPart } from '../read-parts.js';

/** A file in a folder, or an object under a prefix. */
export interface FolderEntry extends ListedPart {
  /** From the folder, with `/` between its segments. */
  readonly path: string;
  readonly size: number;
  /** Milliseconds since the epoch. */
  readonly modified: number;
  /** Changes when the entry is written again. */
  readonly version: string;
}

/** What local folders and S3 prefixes have in common. */
export interface Folder {
  readonly name: string;
  /** Everything below it, at any depth, in the order of the paths. */
  list(): Promise<FolderEntry[]>;
  /** The names of the folders directly inside it. */
  subfolders(): Promise<string[]>;
  subfolder(name: string): Folder;
  parent(): Folder | undefined;
  /** The entry that a URL in a part list stands for, which need not be among those listed. */
  locate(url: string, listed: readonly FolderEntry[]): Promise<FolderEntry | undefined>;
}

/** Folders with more than this are refused, so that a listing fits in memory. */
export const MAX_FOLDER_ENTRIES = 100_000;

const MAX_JSON_BYTES = 16 << 20;

/** A file in which a producer describes its export. Undefined if it is not such a file. */
export async function parsedJson<T>(entry: FolderEntry, schema: z.ZodType<T>): Promise<T | undefined> {
  const content = entry.size <= MAX_JSON_BYTES ? await text(entry.read()) : '';
  try {
    return schema.parse(JSON.parse(content));
  } catch {
    // A parser's error quotes its input, so it goes no further.
    return undefined;
  }
}

export function tooManyEntries(folder: string): CohortSyncError {
  const message = `${folder} holds more than ${MAX_FOLDER_ENTRIES.toLocaleString('en-US')} files. Name the folder of one export.`;
  return new CohortSyncError('SourceTooLarge', message);
}

export class ExportChanged extends CohortSyncError {
  constructor(name: string) {
    super('SourceUnavailable', `${name} is still being written. Try again when it is complete.`);
  }
}

/** Hadoop's convention, under which `_day=1` is still a partition. */
export function isHidden(segment: string): boolean {
  return segment.startsWith('.') || (segment.startsWith('_') && !segment.includes('='));
}
