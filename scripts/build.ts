import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { configJsonSchema } from '../lib/config/schema.js';
import { localDefinition } from '../lib/surfaces/cdk/compute/local-definition.js';
import { checkout } from './programs.js';

/** A command may be running from dist/, so that is replaced only once the new build is whole. */
const OUT = 'dist.new';
const REPLACED = 'dist.old';

const LUA_FOLDERS = readdirSync(join(checkout, 'lib'))
  .map((folder) => `lib/${folder}/lua`)
  .filter((folder) => existsSync(join(checkout, folder)));

/** Every copy has all the scripts, so an application that bundles the package can take any one folder. */
function copyScripts(to: string): void {
  for (const folder of LUA_FOLDERS) cpSync(folder, to, { recursive: true });
}

function compilePackage(): void {
  execFileSync(
    process.execPath,
    ['node_modules/typescript/bin/tsc', '--project', 'tsconfig.build.json', '--outDir', OUT],
    {
      stdio: 'inherit',
    },
  );
  for (const folder of LUA_FOLDERS) copyScripts(`${OUT}/${folder}`);
}

async function bundle(outdir: string, options: BuildOptions): Promise<void> {
  await build({
    outdir,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    mainFields: ['module', 'main'],
    // CommonJS dependencies call `require`, which an ES module lacks.
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
    ...options,
  });
}

async function bundleWithScripts(outdir: string, options: BuildOptions): Promise<void> {
  await bundle(outdir, options);
  copyScripts(`${outdir}/lua`);
}

/** The SDK's packages name each other by open ranges, so an install could bring one that has dropped Node 20. */
function bundleAwsSdk(): Promise<void> {
  return bundle(`${OUT}/lib`, {
    entryPoints: ['lib/login/aws-sdk.ts', 'lib/sources/aws-sdk.ts'],
    outbase: 'lib',
    splitting: true,
    chunkNames: 'aws-sdk/[name]-[hash]',
  });
}

/** A folder that Lambda can run as it is, so that users need no bundler. */
function bundleFunction(name: string): Promise<void> {
  return bundleWithScripts(`${OUT}/lambda/${name}`, {
    entryPoints: { index: `functions/${name}.ts` },
    outExtension: { '.js': '.mjs' },
  });
}

/** An error of the client must be an instance of the class that the main entry point exports. */
const sharedErrors: Plugin = {
  name: 'shared errors',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\..*\/(errors|wording)\.js$/ }, ({ path, resolveDir }) =>
      resolve(resolveDir, dirname(path)) === resolve('lib/contract')
        ? { path: `#dist/lib/contract/${basename(path)}`, external: true }
        : undefined,
    ),
};

/**
 * The interpreter can call Lambda and validate a definition, and handlers can log to CloudWatch. A local run
 * does none of that, and loading the libraries would slow every sync.
 */
const withoutLambda: Plugin = {
  name: 'without Lambda',
  setup: (bundler) => {
    bundler.onResolve(
      { filter: /^(@aws-sdk\/|asl-validator$|@aws-lambda-powertools\/)/ },
      ({ path, importer }) =>
        /aws-local-stepfunctions|aws-host/.test(importer) ? { path, namespace: 'unused' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/** The command starts in half the time, and an app that only reads installs none of their libraries. */
async function bundleCommandAndClient(): Promise<void> {
  await bundleWithScripts(`${OUT}/cli`, {
    entryPoints: { main: 'lib/surfaces/cli/main.ts', client: 'lib/surfaces/client/index.ts' },
    splitting: true,
    plugins: [sharedErrors, withoutLambda],
  });
  chmodSync(`${OUT}/cli/main.js`, 0o755);
}

/** The console's pages. The command reads them as files, so they are in no other bundle. */
async function bundleConsolePages(): Promise<void> {
  await build({
    entryPoints: ['main.tsx', 'style.css', 'index.html', 'icon.svg'].map(
      (file) => `lib/surfaces/console/web/${file}`,
    ),
    outdir: `${OUT}/console`,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome111', 'firefox115', 'safari16.4'],
    loader: { '.html': 'copy', '.svg': 'copy' },
  });
}

process.chdir(checkout);
for (const folder of [OUT, REPLACED]) rmSync(folder, { recursive: true, force: true });
compilePackage();
await bundleAwsSdk();
await bundleCommandAndClient();
await bundleConsolePages();
await Promise.all(readdirSync('functions').map((file) => bundleFunction(basename(file, '.ts'))));
writeFileSync(`${OUT}/config.schema.json`, `${JSON.stringify(configJsonSchema(), undefined, 2)}\n`);
writeFileSync(`${OUT}/workflow.asl.json`, localDefinition());
if (existsSync('dist')) renameSync('dist', REPLACED);
renameSync(OUT, 'dist');
rmSync(REPLACED, { recursive: true, force: true });
