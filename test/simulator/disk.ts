// The disk that vaults lie on. It is in memory, and the bundle gives it to lib/vault in place of node:fs/promises.
import { basename, dirname } from 'node:path';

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

export async function mkdir(): Promise<undefined> {}

/** A process that asks who owns a vault is one on another machine. */
export async function stat(path: string): Promise<never> {
  return missing(path);
}

export function writeFile(path: string, bytes: Buffer): Promise<unknown> {
  return disk.access(`write ${path}`, true, () => disk.files.set(path, Buffer.from(bytes)));
}

export async function open(path: string): Promise<object> {
  return {
    writeFile: (bytes: Buffer) => writeFile(path, bytes),
    sync: async () => {},
    close: async () => {},
  };
}

export function readFile(path: string): Promise<Buffer> {
  return disk.access(`read ${path}`, false, () => disk.files.get(path) ?? missing(path));
}

export function readdir(folder: string): Promise<object[]> {
  return disk.access(`list ${folder}`, false, () =>
    [...disk.files.keys()]
      .filter((path) => path.startsWith(folder))
      .map((path) => ({ parentPath: dirname(path), name: basename(path), isFile: () => true })),
  );
}

export function rename(from: string, to: string): Promise<unknown> {
  return disk.access(`rename to ${to}`, true, () =>
    disk.files.set(to, disk.files.get(from) ?? missing(from)).delete(from),
  );
}

export function rm(path: string): Promise<unknown> {
  return disk.access(`remove ${path}`, true, () => disk.files.delete(path));
}

function missing(path: string): never {
  throw Object.assign(new Error(`ENOENT: no such file, ${path}`), { code: 'ENOENT' });
}
