// What a team might write by hand: one join of the old file and the new, piped to Redis.
import { findPrograms } from '../../scripts/programs.js';
import { COHORT, INDEX_PREFIX } from './target.js';

/** DuckDB tells its own peak, in the words of print-peak-memory.js. */
const PRINT_PEAK = '.shell sed -n s/^VmHWM:/peak/w/dev/stderr /proc/$PPID/status';
const PIPE = 'set -o pipefail; printf "%s\\n" "$1" | "$2" -bail | "${@:3}"';

/** The arguments for bash. With no old file, every id joins. */
export function duckdbArgs(url: string, file: string, oldFile: string | undefined): string[] {
  const ids = (path: string): string =>
    `read_csv('${path.replaceAll("'", "''")}', header = false, auto_detect = false, columns = {id: 'VARCHAR'})`;
  const write = (verb: string): string => `${verb} || ' ${INDEX_PREFIX}' || id || ' ${COHORT}'`;
  const query = oldFile
    ? `SELECT ${write("if(a.id IS NULL, 'SADD', 'SREM')")} FROM ${ids(oldFile)} a FULL JOIN ${ids(file)} b USING (id) ` +
      'WHERE a.id IS NULL OR b.id IS NULL'
    : `SELECT ${write("'SADD'")} FROM ${ids(file)}`;
  const script = [
    `COPY (${query}) TO '/dev/stdout' (HEADER false);`,
    process.platform === 'linux' ? PRINT_PEAK : '',
  ];
  const trust = url.startsWith('rediss:') ? ['--tls', '--cacert', process.env.NODE_EXTRA_CA_CERTS!] : [];
  const send = [needed('valkey-cli', 'redis-cli'), '-u', url, ...trust, '--pipe'];
  return ['-c', PIPE, 'duckdb', script.join('\n'), needed('duckdb'), ...send];
}

function needed(...names: string[]): string {
  const [program] = names.flatMap(findPrograms);
  if (!program) throw new Error(`Found no ${names.join(' or ')}. Run: npm run setup bench`);
  return program;
}
