// A *decision* is what no source or config can give again, such as a pin or a pause. The *vault* is a folder or an
// S3 prefix that holds the decisions, the definitions and cohorts' members, so that Redis can be thrown away.

import * as z from 'zod';

export const vaultLocationSchema = z
  .string()
  .min(1, 'is empty')
  .refine(
    (location) => !/^[a-z][\w+.-]+:\/\//i.test(location) || /^s3:\/\/[\w.-]+(\/|$)/.test(location),
    'must be a folder, or look like s3://bucket/prefix',
  );

/** False says that Redis is trusted. */
export const vaultOptionSchema = z.union(
  [z.literal(false), vaultLocationSchema],
  'must be false, a folder or s3://…',
);

/** The vault that a process would use. */
export interface VaultChoice {
  /** An absolute path, or an S3 URL. */
  readonly location: string;
  /** Nobody named it: it is in this machine's state folder. */
  readonly isDefault: boolean;
  /** A *keeper* keeps what every process does. A deployment also knows that its Redis is the vault's. */
  readonly keeper?: 'run' | 'deployment' | undefined;
}

/** Times are ISO 8601. */
export interface VaultStatus {
  readonly location: string;
  /** The machine that has it, for a folder. */
  readonly host?: string | undefined;
  /** Otherwise it has only decisions, definitions and the members of pushed cohorts. */
  readonly keepsAllMembers: boolean;
  /** For how long the oldest change has waited to be kept. */
  readonly behindSeconds: number;
  readonly lastRestore?: { time: string; cohorts: number; erasedIds: number } | undefined;
  /** What is wrong, and how to mend it. It makes `status --check` fail. */
  readonly problem?: string | undefined;
}

/** A keeper's input and its output. While `more` is true, the output is the next invocation's input. */
export const keepPassSchema = z.object({
  /** Only restores, and keeps nothing. */
  onlyRestores: z.boolean().optional(),
  /** Starts a vault if the prefix has none. */
  starts: z.boolean().optional(),
  /** Compares every cohort with the vault, however recently that was done. */
  sweep: z.boolean().optional(),
  /** Also reads every entry, and writes afresh those that are damaged. */
  check: z.boolean().optional(),
  /** The last cohort that the sweep has done. */
  after: z.string().optional(),
  more: z.boolean().optional(),
  /** Cohorts whose members are still to be restored. The caller starts a reconcile for each. */
  restart: z.array(z.string()).default([]),
});
export type KeepPass = z.output<typeof keepPassSchema>;

export const restoreRequestSchema = z.object({
  /** Another vault than the prefix's own, which is only read. */
  from: vaultLocationSchema.optional(),
  /** Goes on with what Redis and the vault still have. */
  acceptLoss: z.boolean().optional(),
});
export type RestoreRequest = z.output<typeof restoreRequestSchema>;

/** What Redis lacked. */
export interface Restoration {
  readonly vault: string;
  readonly cohorts: number;
  readonly erasedIds: number;
  /** A sentence for each thing that could not be brought back. */
  readonly problems: string[];
}
