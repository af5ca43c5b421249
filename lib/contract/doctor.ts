import * as z from 'zod';
import { mapAtOnce } from './at-once.js';
import { CohortSyncError } from './errors.js';
import { sourceSchema } from './source.js';

/** What `doctor` found out about one thing. Unless it is `ok`, the detail says what to do. */
export interface Finding {
  readonly check: string;
  readonly status: 'ok' | 'warning' | 'failed';
  readonly detail: string;
}

export type Diagnosis = Omit<Finding, 'check'>;

export const ok = (detail: string): Diagnosis => ({ status: 'ok', detail });
export const warning = (detail: string): Diagnosis => ({ status: 'warning', detail });
export const failed = (detail: string): Diagnosis => ({ status: 'failed', detail });

/** Our errors carry their advice. Any other is a bug, and an interruption is no finding. */
export function verdictOf(error: unknown): Diagnosis {
  if (!(error instanceof CohortSyncError) || error.name === 'Interrupted') throw error;
  return failed(error.message);
}

/** What `doctor --stack` asks of a deployment's functions. They answer with `Finding[]`. */
export const doctorCallSchema = z.discriminatedUnion('doctor', [
  z.object({ doctor: z.literal('redis') }),
  z.object({ doctor: z.literal('source'), cohort: z.string(), source: sourceSchema }),
]);
export type DoctorCall = z.infer<typeof doctorCallSchema>;

const SOURCES_AT_ONCE = 8;

/** Checks hundreds of sources a few at a time, and keeps their order. */
export async function checkEach<T>(
  items: readonly T[],
  check: (item: T) => Promise<Finding[]>,
): Promise<Finding[]> {
  return (await mapAtOnce(items, SOURCES_AT_ONCE, check)).flat();
}
