// The folders that vaults lie in. They are in memory, and the bundle has this module in place of the product's.
import { randomUUID } from 'node:crypto';
import type { Shelf } from './product.js';

/** No folder of this name is ever made. */
export const DISK = '/simulated';

export type Files = ReadonlyMap<string, Buffer>;

/** Runs one access when its turn has come. Faults strike here. */
export type Access = <T>(what: string, isWrite: boolean, work: () => T) => Promise<T>;

export const disk = {
  /** By path. */
  files: new Map<string, Buffer>(),
  access: (async (_what, _isWrite, work) => work()) as Access,
};

/** As in a real folder, a write is two steps and each name is removed alone, so a kill can come between. */
export function folderShelf(root: string): Shelf {
  const pathOf = (name: string): string => `${root}/${name}`;
  return {
    get: (name) => disk.access(`get ${name}`, false, () => disk.files.get(pathOf(name))),
    put: async (name, bytes) => {
      const partial = `${pathOf(name)}.partial-${randomUUID().slice(0, 8)}`;
      await disk.access(`write ${name}`, true, () => disk.files.set(partial, Buffer.from(bytes)));
      await disk.access(`rename ${name}`, true, () => {
        const written = disk.files.get(partial);
        if (!written) throw Object.assign(new Error('ENOENT: no such file, rename'), { code: 'ENOENT' });
        disk.files.set(pathOf(name), written).delete(partial);
      });
    },
    list: (folder) =>
      disk.access(`list ${folder}`, false, () =>
        [...disk.files.keys()]
          .filter((path) => path.startsWith(pathOf(folder)))
          .map((path) => path.slice(root.length + 1))
          .sort(),
      ),
    remove: async (names) => {
      await Promise.all(
        names.map((name) => disk.access(`remove ${name}`, true, () => disk.files.delete(pathOf(name)))),
      );
    },
    assertErasable: async () => {},
  };
}
