// npm start [-- <file>... [sync options]]
// npm start -- --console [console options]
// Loads versions of a cohort into a private server with the built command, and looks some ids up.
// With --console, it loads a small fleet instead, and serves the console until Ctrl-C.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { join } from 'node:path';
import { guardConsole } from '../lib/surfaces/cli/terminal.js';
import { cohortId, generateCohort, serialRange } from './generate-cohort.js';
import { builtCommand } from './programs.js';
import { type Server, startServer, temporaryFolder } from './servers/index.js';

const COHORT = 'demo';
const GENERATED = { size: 1_000_000, churn: 0.01 };
const INDEX_PREFIX = 'cs:m:User:';
const LOOK_UPS = 3;

/** Ends the demo early. Its cause is already on the screen. */
class Stopped extends Error {
  constructor(readonly exitCode: number) {
    super(`Stopped with exit code ${exitCode}`);
  }
}

const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => interruption.abort(new Stopped(128 + constants.signals[signal])));
}

/** Shows a command and runs it. The server stays up until it has ended, so that it can stop cleanly. */
async function cohortSync(server: Server, cwd: string, command: string, args: string[]): Promise<void> {
  interruption.signal.throwIfAborted();
  const words = [command, '--redis', server.url, ...args];
  console.log(`$ cohort-sync ${words.join(' ')}`);
  // A vault would outlast the server, and refill the next one that has its port.
  const env = { ...process.env, COHORT_SYNC_VAULT: 'false' };
  const child = spawn(process.execPath, [builtCommand, ...words], { cwd, env, stdio: 'inherit' });
  // Ctrl-C reaches the command by itself, but SIGTERM comes to this process alone.
  const terminate = (): boolean => child.kill('SIGTERM');
  process.on('SIGTERM', terminate);
  const [exitCode] = await once(child, 'exit');
  process.off('SIGTERM', terminate);
  interruption.signal.throwIfAborted();
  if (exitCode !== 0) throw new Stopped(exitCode ?? 1);
}

function heading(text: string): void {
  console.log(`\n# ${text}`);
}

async function showGenerated(server: Server, options: string[]): Promise<void> {
  const folder = temporaryFolder();
  const headings = [
    `Load ${GENERATED.size.toLocaleString('en')} generated ids`,
    `Refresh the cohort from a file in which ${GENERATED.churn * 100}% have changed`,
  ];
  for (const [version, text] of headings.entries()) {
    heading(text);
    const file = `version-${version + 1}.txt`;
    await generateCohort(join(folder, file), { ...GENERATED, version });
    await cohortSync(server, folder, 'sync', [COHORT, file, ...options]);
  }

  const { first, end } = serialRange({ ...GENERATED, version: 1 });
  const fates = { stayed: first, joined: end - 1, 'left, and so is in no cohort': first - 1 };
  for (const [fate, serial] of Object.entries(fates)) {
    heading(`Look up an id that ${fate}`);
    await cohortSync(server, folder, 'memberships', [cohortId(serial)]);
  }
}

async function someMembers(server: Server): Promise<string[]> {
  const keys = new Set<string>();
  for await (const page of server.client.scanStream({ match: `${INDEX_PREFIX}*`, count: 1_000 })) {
    for (const key of page) keys.add(key);
    if (keys.size >= LOOK_UPS) break;
  }
  return [...keys].slice(0, LOOK_UPS).map((key) => key.slice(INDEX_PREFIX.length));
}

async function showFiles(server: Server, files: string[], options: string[]): Promise<void> {
  // npm runs scripts in the checkout, and keeps the user's own folder in this variable.
  const folder = process.env.INIT_CWD ?? process.cwd();
  for (const file of files) {
    heading(`Load ${file}`);
    await cohortSync(server, folder, 'sync', [COHORT, file, ...options]);
  }
  for (const id of await someMembers(server)) {
    heading('Look up a member');
    await cohortSync(server, folder, 'memberships', id.startsWith('-') ? ['--', id] : [id]);
  }
}

async function showConsole(server: Server, options: string[]): Promise<void> {
  heading('Load a small, generated fleet');
  const { loadFleet, SOME_PERSON } = await import('./console/fleet.js');
  const ofFleet = await loadFleet(server.url, interruption.signal);
  heading(
    `Open the link. Try refreshing buyers, approving churn-risk, and finding ${SOME_PERSON}. Ctrl-C ends it.`,
  );
  await cohortSync(server, process.cwd(), 'console', [...ofFleet, ...options]);
}

guardConsole();
const args = process.argv.slice(2);
const firstOption = args.findIndex((arg) => arg.startsWith('-'));
const files = firstOption === -1 ? args : args.slice(0, firstOption);
const options = args.slice(files.length);

const server = await startServer();
console.log(`Started a private server at ${server.url}`);
try {
  if (args[0] === '--console') await showConsole(server, args.slice(1));
  else {
    await (files.length > 0 ? showFiles(server, files, options) : showGenerated(server, options));
    heading('See what is stored');
    await cohortSync(server, process.cwd(), 'status', []);
  }
} catch (error) {
  if (!(error instanceof Stopped)) throw error;
  process.exitCode = error.exitCode;
} finally {
  await server.stop();
  console.log('\nStopped the server. Nothing is kept.');
}
