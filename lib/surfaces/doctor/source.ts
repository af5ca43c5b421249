import { type Diagnosis, type Finding, ok, verdictOf, warning } from '../../contract/doctor.js';
import { quoted } from '../../contract/errors.js';
import type { Source } from '../../contract/source.js';
import { describeSource, readSource } from '../../sources/index.js';

const PATIENCE_SECONDS = 60;

/** Reads a source as a refresh would, as far as its first id. */
export async function examineSource(cohort: string, source: Source, groupType?: string): Promise<Finding[]> {
  return [{ check: `source of ${quoted(cohort)}`, ...(await tryToRead(source, groupType).catch(verdictOf)) }];
}

async function tryToRead(source: Source, groupType: string | undefined): Promise<Diagnosis> {
  const name = describeSource(source);
  const found = new AbortController();
  const timeout = AbortSignal.timeout(PATIENCE_SECONDS * 1000);
  const signal = AbortSignal.any([found.signal, timeout]);
  const sink = { add: () => found.abort(), drain: async () => signal.throwIfAborted() };
  try {
    await readSource({ ...source, settle: undefined }, { sink, signal, groupType, onProgress: () => {} });
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  if (found.signal.aborted) return ok(`${name} gives ids.`);
  return warning(
    timeout.aborted
      ? `${name} gave no id in ${PATIENCE_SECONDS} s. Check the route to it, or give it longer with sync --dry-run.`
      : `${name} has no ids. Check the export.`,
  );
}
