import { startServer } from '../../../scripts/servers/index.js';
import { ERASED, type Format, loadData, NEWER, OLDER, PROJECT, proxyKey } from '../frozen-data.js';
import { fileOf } from '../plain.js';
import { cliOf } from './commands.js';

/** The path and the type of each field. */
function fieldsOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return [`${path}[]`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  if (typeof value !== 'object' || value === null)
    return [`${path} is a ${value === null ? 'null' : typeof value}`];
  return Object.entries(value).flatMap(([name, field]) => fieldsOf(field, `${path}.${name}`));
}

/** The exit codes and JSON fields of commands that, run in turn on the frozen data, reach most of them. */
export async function outputNames(root: string): Promise<string[]> {
  const proxy = ['--amplitude-project', PROJECT];
  const onFormat1 = {
    'sync, held': ['sync', 'rolled-back', fileOf(NEWER)],
    'sync, of a missing file': ['sync', 'paused', `${fileOf([])}.missing`],
    'sync, with an unknown option': ['sync', 'live', '--no-such-option'],
    status: ['status'],
    'sync, planned': ['sync', 'live', fileOf(OLDER), '--dry-run'],
    'sync, superseded': ['sync', 'paused', fileOf(OLDER), '--automatic'],
    'sync, unchanged after an earlier move': ['sync', 'half-applied', fileOf(NEWER)],
    'verify, drifted': ['verify', 'damaged'],
    'sync, rebuilt': ['sync', 'damaged', fileOf(NEWER)],
    rollback: ['rollback', 'live'],
    release: ['release', 'adopted', ...proxy],
    gc: ['gc', '--deep', ...proxy],
  };
  const onFormat2 = {
    'status, with pins and pushes': ['status'],
    history: ['history', 'history'],
    changes: ['changes', 'history'],
    explain: ['explain', 'history', 'user-10'],
    pins: ['pins', 'pinned'],
    add: ['add', 'pinned', 'user-1'],
    apply: ['apply', 'pushed', '--add', fileOf(['user-1'])],
    resume: ['resume', 'waiting'],
    erasures: ['erasures'],
    unerase: ['unerase', ERASED],
    erase: ['erase', 'user-1'],
  };
  return [...(await namesOf(root, 1, onFormat1)), ...(await namesOf(root, 2, onFormat2))];
}

async function namesOf(root: string, format: Format, cases: Record<string, string[]>): Promise<string[]> {
  const server = await startServer();
  try {
    await loadData(server, format);
    // A key that the proxy leaked, for GC to list.
    await server.client.sadd(proxyKey('temp:added_1').replace('adopted', 'other'), 'user-1');
    const names: string[] = [];
    for (const [name, args] of Object.entries(cases)) {
      const { exitCode, stdout } = await cliOf(root)([...args, '--redis', server.url, '--json', '--yes']);
      const printed = stdout ? JSON.parse(stdout) : {};
      const outcome = printed.outcome ? [`outcome ${printed.outcome}`] : [];
      names.push(
        ...[`exit code ${exitCode}`, ...outcome, ...fieldsOf(printed)].map((fact) => `${name}: ${fact}`),
      );
    }
    return names;
  } finally {
    await server.stop();
  }
}
