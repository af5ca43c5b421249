import { mkdir, open, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { mapAtOnce } from '../../contract/at-once.js';
import { newId } from '../../core/record.js';
import type { Shelf } from './shelf.js';

const REMOVED_AT_ONCE = 16;
const MOST_TRIES = 5;

/** Only its owner can read it. A write that is killed leaves a name with `.partial` in it. */
export function folderShelf(root: string): Shelf {
  return {
    get: (name) => readFile(join(root, name)).catch(ignoreMissing),
    put: async (name, bytes) => {
      const path = join(root, name);
      const folder = dirname(path);
      const firstMade = await mkdir(folder, { recursive: true, mode: 0o700 });
      // An empty file cannot be half written, and has nothing to sync but its name.
      await (bytes.length > 0 ? writeWhole(path, bytes) : writeFile(path, bytes, { mode: 0o600 }));
      // A name is durable only once the folder that holds it is.
      for (let each = folder; ; each = dirname(each)) {
        await sync(each, 'r');
        if (each === dirname(firstMade ?? path)) break;
      }
    },
    list: async (folder) => {
      const found = await readdir(join(root, folder), { recursive: true, withFileTypes: true }).catch(
        ignoreMissing,
      );
      const files = (found ?? []).filter((entry) => entry.isFile());
      return files
        .map(({ parentPath, name }) => relative(root, join(parentPath, name)).replaceAll(sep, '/'))
        .sort();
    },
    remove: async (names) => {
      await mapAtOnce(names, REMOVED_AT_ONCE, (name) => rm(join(root, name), { force: true }));
    },
    assertErasable: async () => {},
  };
}

async function writeWhole(path: string, bytes: Buffer, tries = 1): Promise<void> {
  const partial = `${path}.partial-${newId()}`;
  try {
    await sync(partial, 'wx', bytes);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    // Another process has taken the partial file for a killed write's, and removed it.
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || tries === MOST_TRIES) throw error;
    await writeWhole(path, bytes, tries + 1);
  }
}

async function sync(path: string, flags: string, bytes?: Buffer): Promise<void> {
  // Windows cannot sync a folder.
  if (!bytes && process.platform === 'win32') return;
  const file = await open(path, flags, 0o600);
  try {
    if (bytes) await file.writeFile(bytes);
    await file.sync();
  } finally {
    await file.close();
  }
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
  return undefined;
}
