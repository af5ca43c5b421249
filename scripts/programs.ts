import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const checkout = fileURLToPath(new URL('..', import.meta.url));

/** Holds one conda prefix for each package that was installed for this checkout alone. */
export const toolsFolder = join(checkout, '.tools');

/** Every copy of a program: those on the PATH first, then those in the tools folder. */
export function findPrograms(name: string): string[] {
  const onPath = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  const prefixes = existsSync(toolsFolder) ? readdirSync(toolsFolder) : [];
  return [...onPath, ...prefixes.map((prefix) => join(toolsFolder, prefix, 'bin'))]
    .map((folder) => join(folder, name))
    .filter((path) => existsSync(path));
}

/** The `cohort-sync` command, as `npm run build` leaves it. */
export const builtCommand = join(checkout, 'dist/cli/main.js');

/** The browser that drives the console. Systems differ in what they call it. */
export function findChromium(): string | undefined {
  return ['chromium', 'chromium-browser', 'google-chrome'].flatMap(findPrograms)[0];
}

/** A Python that can run the example in the docs. */
export function findRedisPython(): string | undefined {
  const imports = 'import botocore; from redis import CredentialProvider, RedisCluster';
  return findPrograms('python').find((python) => spawnSync(python, ['-c', imports]).status === 0);
}

/** The folder of a Postgres server that has psql beside it. Debian keeps it off the PATH. */
export function findPostgresFolder(): string | undefined {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian) : [];
  return [
    ...versions.map((version) => join(debian, version, 'bin')),
    ...findPrograms('initdb').map(dirname),
  ].find((folder) => ['initdb', 'postgres', 'psql'].every((name) => existsSync(join(folder, name))));
}

/** The folder of a moto that has Python and cfn-lint beside it. The tests need all three. */
export function findMotoFolder(): string | undefined {
  return findPrograms('moto_server')
    .map((program) => dirname(program))
    .find((folder) => ['python', 'cfn-lint'].every((name) => existsSync(join(folder, name))));
}

/** A Node of the version that the functions run on. */
export function findLambdaNode(): string | undefined {
  const versionOf = (node: string): string => spawnSync(node, ['--version'], { encoding: 'utf8' }).stdout;
  return findPrograms('node').find((node) => versionOf(node).startsWith('v24.'));
}

/** The folder of the client with which Lambda's own Node runtime runs a handler, once it has been compiled. */
export function findRuntimeClient(): string | undefined {
  const folder = join(toolsFolder, 'aws-lambda-ric/node_modules/aws-lambda-ric');
  return existsSync(join(folder, 'rapid-client.node')) ? folder : undefined;
}
