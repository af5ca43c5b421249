import { createReadStream, type Stats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { addAbortSignal, type Readable } from 'node:stream';
import { CohortSyncError, isError, toError } from '../../contract/errors.js';
import { SOURCE_DEFAULTS, type Source } from '../../contract/source.js';
import { chunkBuffers } from '../chunks.js';
import { identityOf } from '../origin.js';
import type { Chunks } from '../part.js';
import { readParts } from '../read-parts.js';
import type { ReadContext, Reading } from '../reading.js';
import { newestFolder } from './dated-folders.js';
import { fileChunks } from './file-chunks.js';
import { type FoundParts, findListedParts, findParts } from './find-parts.js';
import { type Folder, type FolderEntry, MAX_FOLDER_ENTRIES, tooManyEntries } from './folder.js';
import { isPartList } from './part-list.js';
import { readExport } from './read-export.js';

/** A second read of a pipe would find its tail, or nothing, and take that for the cohort. */
const usedPipes = new Set<string>();

export function readStdin(source: Source, context: ReadContext): Promise<Reading> {
  return readPipe('standard input', () => process.stdin, source, context);
}

/** Reads a file, a folder of parts, or a pipe that has a path. */
export async function readLocal(given: Source, context: ReadContext): Promise<Reading> {
  const source = { ...given, settle: given.settle ?? defaultSettle(context) };
  const path = source.location;
  const stats = await statOf(path);
  if (stats.isDirectory()) {
    const folder = source.newestFolder ? await newestFolder(localFolder(path)) : localFolder(path);
    return readExport(
      {
        name: folder.name,
        versionsAreExact: false,
        findParts: () => findParts(folder, source).catch(withoutRetry),
      },
      source,
      context,
    );
  }
  if (!stats.isFile()) return readPipe(path, () => createReadStream(path), source, context);

  async function findPartsOfFile(): Promise<FoundParts> {
    const entry = entryOf(dirname(path), basename(path), await statOf(path));
    if (!isPartList(path) || source.format) return { parts: [entry], complete: false };
    const folder = localFolder(dirname(path));
    return findListedParts(entry, folder, await folder.list());
  }
  return readExport({ name: path, versionsAreExact: false, findParts: findPartsOfFile }, source, context);
}

/** A writer that has paused looks like one that has finished, until it goes on. */
function defaultSettle({ isAutomatic }: ReadContext): number {
  const set = Number.parseFloat(process.env.COHORT_SYNC_FILE_SETTLE ?? '');
  if (set >= 0) return set;
  return isAutomatic ? SOURCE_DEFAULTS.automaticSettle : SOURCE_DEFAULTS.manualSettle;
}

export function unreadable(path: string, cause: unknown): CohortSyncError {
  const { code } = cause as NodeJS.ErrnoException;
  const message =
    code === 'ENOENT' || code === 'ENOTDIR'
      ? `${path} does not exist. Check the path.`
      : code === 'EACCES'
        ? `Cannot read ${path}: permission is denied. Check its owner and mode.`
        : `Cannot read ${path} (${toError(cause).message}).`;
  return new CohortSyncError('SourceUnreadable', message, { cause });
}

/** A local folder that lacks something is more often a partial copy than a job that will soon end. */
function withoutRetry(error: unknown): never {
  throw isError(error, 'SourceUnavailable') ? new CohortSyncError('SourceUnreadable', error.message) : error;
}

async function readPipe(
  name: string,
  open: () => Readable,
  source: Source,
  context: ReadContext,
): Promise<Reading> {
  if (usedPipes.has(name)) {
    const message = `The refresh had to start again, but ${name} can be read only once. Run the command again, or load from a file.`;
    throw new CohortSyncError('SourceUnreadable', message);
  }
  usedPipes.add(name);
  const read = (): Chunks => contentOf(name, () => addAbortSignal(context.signal, open()));
  const { rows, emptyRows, notes } = await readParts([{ name, size: undefined, read }], source, context);
  return { kind: 'read', rows, emptyRows, notes, origin: { source: identityOf(source) } };
}

function localFolder(root: string): Folder {
  async function children(path: string): Promise<[string, Stats][]> {
    const folder = join(root, path);
    const names = await readdir(folder).catch((error: unknown) => Promise.reject(unreadable(folder, error)));
    if (names.length > MAX_FOLDER_ENTRIES) throw tooManyEntries(root);
    return Promise.all(names.sort().map(async (name) => [name, await statOf(join(folder, name))]));
  }
  async function collect(path: string, entries: FolderEntry[]): Promise<FolderEntry[]> {
    for (const [name, stats] of await children(path)) {
      if (stats.isDirectory()) await collect(`${path}${name}/`, entries);
      else if (stats.isFile()) entries.push(entryOf(root, path + name, stats));
      if (entries.length > MAX_FOLDER_ENTRIES) throw tooManyEntries(root);
    }
    return entries;
  }
  return {
    name: root,
    list: () => collect('', []),
    subfolders: async () =>
      (await children('')).filter(([, stats]) => stats.isDirectory()).map(([name]) => name),
    subfolder: (name) => localFolder(join(root, name)),
    parent: () => localFolder(resolve(root, '..')),
    // A downloaded part list still names its parts by where they were in S3.
    locate: async (url, listed) =>
      listed.filter(({ path }) => url.endsWith(`/${path}`)).sort((a, b) => b.path.length - a.path.length)[0],
  };
}

function entryOf(root: string, path: string, { size, ino, mtimeMs }: Stats): FolderEntry {
  const name = join(root, path);
  return {
    name,
    path,
    size,
    modified: mtimeMs,
    version: `${ino}:${mtimeMs}`,
    read: () =>
      contentOf(name, () => (size > chunkBuffers.bytes ? fileChunks(name) : createReadStream(name))),
    readRange: (start, end) =>
      contentOf(name, () => (start < end ? createReadStream(name, { start, end: end - 1 }) : [])),
  };
}

async function* contentOf(name: string, open: () => Chunks | Iterable<Buffer>): Chunks {
  try {
    yield* open();
  } catch (error) {
    throw unreadable(name, error);
  }
}

function statOf(path: string): Promise<Stats> {
  return stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
}
