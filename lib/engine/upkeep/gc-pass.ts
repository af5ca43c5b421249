// What a pass of GC carries from one invocation to the next: its place in a scan, and its report.
import { isError } from '../../contract/errors.js';
import type { GcPass, GcReport } from '../../contract/gc.js';
import type { Usage } from '../../store/buckets.js';
import { readTopology, scanKeys, startOf } from '../../store/keyspace.js';
import type { StepContext } from '../context.js';

/** Keeps the report far below the limit on a payload. */
export const MAX_LISTED = 100;

/** Goes on from where the pass has come to. Returns false if time ran short first. */
export async function continueScan(
  pass: GcPass,
  { store, signal, timeIsShort }: StepContext,
  { prefix, type }: { prefix: string; type?: string },
  visit: (keys: string[]) => Promise<void>,
): Promise<boolean> {
  const topology = await readTopology(store);
  const from = pass.scan?.layout === topology.id ? pass.scan : startOf(topology);
  for await (const { keys, next } of scanKeys(store, prefix, from, type)) {
    signal.throwIfAborted();
    await visit(keys.map(String));
    pass.scan = next;
    if (next && timeIsShort()) return false;
  }
  return true;
}

export function addUsage(report: GcReport, { keys, bytes }: Usage): void {
  report.keys += keys;
  report.bytes += bytes;
}

/** One unreadable record must not keep the other cohorts from being collected. */
export function noteProblem({ problems }: GcReport, error: unknown): void {
  if (!isError(error, 'FormatTooNew', 'DataDamaged', 'WrongState')) throw error;
  if (problems.length < MAX_LISTED && !problems.includes(error.message)) problems.push(error.message);
}
