// Trials run in a process of their own, from one bundle. There an `import()` takes no real time, which a replay
// needs, and a rule can be broken without touching the source.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { DISK } from './disk.js';
import type { Order, Report } from './worker.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A text that occurs once in the product, and what to put in its place. */
export type Edit = readonly [find: string, replacement: string];

/** Gives the path of the worker's program. */
export async function bundleWorker(edits: readonly Edit[] = []): Promise<string> {
  const found: string[] = [];
  const rewrite: Plugin = {
    name: 'rewrite',
    setup: (bundler) => {
      bundler.onResolve({ filter: /^node:fs\/promises$/ }, ({ resolveDir }) =>
        resolveDir.startsWith(join(ROOT, 'lib/vault'))
          ? { path: join(ROOT, 'test/simulator/disk.ts') }
          : undefined,
      );
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        // Lua scripts and the state machine's definition are found from where a module lies.
        let contents = readFileSync(path, 'utf8').replaceAll(
          'import.meta.url',
          JSON.stringify(pathToFileURL(path)),
        );
        for (const [find, replacement] of path.startsWith(join(ROOT, 'test')) ? [] : edits)
          contents = contents.replaceAll(find, () => (found.push(find), replacement));
        return { contents, loader: 'ts' };
      });
    },
  };
  const outfile = join(temporaryFolder(), 'worker.cjs');
  await build({
    entryPoints: [join(ROOT, 'test/simulator/worker.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node20',
    mainFields: ['module', 'main'],
    logLevel: 'error',
    plugins: [rewrite],
  });
  for (const [find] of edits) {
    const times = found.filter((other) => other === find).length;
    if (times !== 1) throw new Error(`This text is in the product ${times} times, and not once: ${find}`);
  }
  return outfile;
}

export async function* launch(worker: string, order: Order): AsyncGenerator<Report> {
  const child = spawn(process.execPath, ['--max-semi-space-size=64', worker, JSON.stringify(order)], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true', STATE_DIRECTORY: DISK },
  });
  const exited = once(child, 'exit');
  try {
    for await (const line of createInterface(child.stdout)) yield JSON.parse(line);
    const [code, signal] = await exited;
    if (code !== 0) throw new Error(`The simulator's worker ended with ${signal ?? code}.`);
  } finally {
    child.kill();
  }
}

export function describeFailure({ failure, events, schedule }: Report): string {
  const { steps, ...setting } = schedule;
  return [
    `Seed ${schedule.seed} fails the check "${failure!.check}". ${failure!.message}`,
    `  ${events.join(', ')}`,
    `  ${JSON.stringify(setting).slice(0, -1)},"steps":[`,
    steps.map((step) => `    ${JSON.stringify(step)}`).join(',\n'),
    '  ]}',
  ].join('\n');
}
