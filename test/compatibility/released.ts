// The released command, built from git history when this module is first imported.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { type BuildOptions, build } from 'esbuild';
import { checkout } from '../../scripts/programs.js';
import { type Result, type RunOptions, run } from '../support/process.js';

const RELEASED_COMMIT = '6826c86';

const MAX_ARCHIVE_BYTES = 64 * 1024 * 1024;

/** Writes the released commit's files into a folder. */
function extractRelease(folder: string): void {
  let archive: Buffer;
  try {
    archive = execFileSync('git', ['archive', RELEASED_COMMIT], {
      cwd: checkout,
      maxBuffer: MAX_ARCHIVE_BYTES,
    });
  } catch (cause) {
    throw new Error(
      `These tests need commit ${RELEASED_COMMIT} in git history. In a shallow clone, run git fetch --unshallow.`,
      { cause },
    );
  }
  execFileSync('tar', ['-x', '-C', folder], { input: archive });
}

/** Lays out dist/ as the release's own build does, without the slow parts: types and Lambdas. */
async function bundle(folder: string): Promise<void> {
  const common: BuildOptions = {
    absWorkingDir: folder,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
  };
  await build({
    ...common,
    entryPoints: ['lib/surfaces/cli/main.ts'],
    outdir: 'dist/cli',
    splitting: true,
    mainFields: ['module', 'main'],
    banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
  });
  await build({
    ...common,
    entryPoints: ['lib/index.ts', 'lib/surfaces/cdk/local-definition.ts'],
    outdir: 'dist/lib',
    packages: 'external',
  });
  for (const to of ['dist/cli/lua', 'dist/lib/lua']) {
    cpSync(join(folder, 'lib/store/lua'), join(folder, to), { recursive: true });
  }
  const { localDefinition } = await import(
    pathToFileURL(join(folder, 'dist/lib/surfaces/cdk/local-definition.js')).href
  );
  await writeFile(join(folder, 'dist/workflow.asl.json'), localDefinition());
}

/** Under node_modules, so that it finds today's dependencies. It is built again when they or this file change. */
async function cachedBuild(): Promise<string> {
  const key = createHash('sha256')
    .update(readFileSync(join(checkout, 'package-lock.json')))
    .update(readFileSync(fileURLToPath(import.meta.url)))
    .digest('hex');
  const folder = join(checkout, 'node_modules/.cache/cohort-sync', `${RELEASED_COMMIT}-${key.slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  mkdirSync(dirname(folder), { recursive: true });
  const draft = mkdtempSync(`${folder}-draft-`);
  try {
    extractRelease(draft);
    await bundle(draft);
    renameSync(draft, folder);
  } catch (error) {
    // Another test file may have built it meanwhile.
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

const folder = await cachedBuild();

/** Runs the released command to its end. */
export function releasedCli(args: string[], options?: RunOptions): Promise<Result> {
  return run(process.execPath, [join(folder, 'dist/cli/main.js'), ...args], options);
}
