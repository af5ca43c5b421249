// A cohort's record: the one small document that says what is live, what is moving and who is at work.

import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { type BucketLabels, decodeLabels } from '../blocks/bucket-lists.js';
import { decodeManifest, type Manifest } from '../blocks/manifest.js';
import type { Formula } from '../contract/formula.js';
import { type IdScheme, idSchemeSchema } from '../contract/id-scheme.js';
import { actionSchema, reportedActionSchema } from '../contract/request.js';
import { resultSchema } from '../contract/result.js';
import { originSchema } from '../contract/source.js';
import { heldContentSchema } from '../contract/steps.js';
import { definitionSchema } from './definition-schema.js';
import type { Held, Version } from './version.js';
import { exportMarkSchema, provenanceSchema, versionSchema } from './version.js';

/** Times are milliseconds on the clock of the server that holds the record. */
const time = z.number();
const versionId = z.string();

/** A range of buckets, and how far it is known to be applied and replicated. */
const partitionSchema = z.object({
  next: z.number(),
  end: z.number(),
  /** Writes of bucket `next` that are done. */
  written: z.number(),
  before: z.number(),
  added: z.number(),
  removed: z.number(),
  /** Running totals of whoever notes what the move changes. They are saved along with the position. */
  recorded: z.record(z.string(), z.number()).optional(),
});
export type Partition = z.infer<typeof partitionSchema>;

/** A change to the index: add `to - from`, remove `from - to`. A missing end is the empty set. */
const moveSchema = z.object({
  id: z.string(),
  action: reportedActionSchema,
  request: z.string(),
  from: versionId.optional(),
  to: versionId.optional(),
  /** `from` is a snapshot of the index. */
  rebuild: z.boolean(),
  partitions: z.array(partitionSchema),
  /** When its last owner's lease ended. */
  idleSince: time.optional(),
  restarts: z.number(),
});
export type Move = z.infer<typeof moveSchema>;

/** The change set that stands in for a copy of the previous version. */
const undoSchema = z.object({
  id: z.string(),
  buckets: z.string(),
  bytes: z.number(),
  /** How many more members joined than left in it, and the `surplus` of the version that it led to. */
  growth: z.number(),
  surplus: z.number().optional(),
  provenance: provenanceSchema,
});
export type Undo = z.infer<typeof undoSchema>;

/** What the record knows of a request. */
const ticketSchema = z.object({
  id: z.string(),
  startedAt: time,
  action: actionSchema,
  automatic: z.boolean(),
});
export type Ticket = z.infer<typeof ticketSchema>;

const admittedSchema = ticketSchema.extend({ result: resultSchema.optional() });

const progressSchema = z.object({
  phase: z.enum(['planning', 'queued', 'reading', 'scanning', 'checking', 'applying']),
  done: z.number(),
  total: z.number().optional(),
});
export type LeaseProgress = z.infer<typeof progressSchema>;

/** The range in which every shard's generation must lie. generation.ts explains it. */
const generationSchema = z.object({ issued: z.number(), confirmed: z.number() });

/** Only for `status` and the metrics. No decision about the index rests on any of these. */
const figuresSchema = z.object({
  lastSyncSeconds: z.number().optional(),
  lastChange: z.object({ added: z.number(), removed: z.number() }).optional(),
  totals: z.object({ added: z.number(), removed: z.number(), failures: z.number() }).optional(),
  /** Entries that the last verify found missing or extra, until a rebuild. */
  drift: z.number().optional(),
});

export const recordSchema = z.object({
  /** Tells this record from one that is made after it has been lost. */
  id: z.string(),
  cohort: z.string(),
  definition: definitionSchema.optional(),

  // How the cohort's ids are stored.
  groupType: z.string(),
  /** Absent when they are stored as they came. */
  idScheme: idSchemeSchema.optional(),
  /** Present when the index is another system's. */
  layout: z.object({ project: z.string(), prefix: z.string() }).optional(),
  /** From this time on, inputs may have stored ids of this group type outside any version. A delete clears it. */
  holdsIdsSince: time.optional(),

  // Its versions: exactly those that these pointers name.
  versions: z.record(versionId, versionSchema),
  live: versionId.optional(),
  /** It has either `version` or `undo`. previous.ts explains them. */
  previous: z
    .object({ version: versionId.optional(), undo: undoSchema.optional(), retiredAt: time, keepUntil: time })
    .optional(),
  staged: versionId.optional(),
  scratch: versionId.optional(),
  /** An export that is being read in shares. A share has `rows` once its version is whole. */
  split: z
    .object({
      id: versionId,
      shares: z.array(z.object({ version: versionId.optional(), rows: z.number().optional() })),
    })
    .optional(),
  derived: versionId.optional(),
  move: moveSchema.optional(),
  /** What the brake stopped last. hold.ts says how long its version is stored. */
  hold: z
    .object({
      version: versionId.optional(),
      keepUntil: time,
      content: heldContentSchema,
      groupType: z.string(),
      /** The scheme in which it was read, if it is the cohort's first version. */
      idScheme: idSchemeSchema.optional(),
    })
    .optional(),
  /** Versions that nothing can point at again, and whose buckets may still exist. */
  doomed: z.array(versionId),
  /** The same for single buckets, as `<owner>:<bucket>`, of versions that share some. */
  doomedBuckets: z.array(z.string()).optional(),

  // Who is at work.
  lease: ticketSchema
    .extend({
      until: time,
      progress: progressSchema,
      /** The scheme in which the holder reads the cohort's first version. */
      idScheme: idSchemeSchema.optional(),
      /** The holder is removing the ids of the old group type, so no input may store any. */
      changesType: z.boolean().optional(),
    })
    .optional(),
  /** When each worker's right to write to the index ends. */
  writers: z.record(z.string(), time),
  waiters: z.array(ticketSchema.extend({ until: time })),
  /** The newest request of each kind to have held the lease. */
  newest: z.object({ manual: admittedSchema.optional(), automatic: admittedSchema.optional() }),

  // Whether the index can be trusted.
  generation: generationSchema.optional(),
  /** A `Damage` code: why it cannot. Only a rebuild clears it. */
  damage: z.string().optional(),
  /** Rises whenever Redis is found to have lost data, so a feature can tell whether it has made up for that. */
  losses: z.number().optional(),
  /** The newest version was lost. So the live one is out of date, and having none does not mean having no members. */
  lost: z.boolean().optional(),
  /**
   * After a loss, what a reconcile brings the index back to: content that an input has, the live version, the live
   * version with decisions that it lacks, or nothing.
   */
  returning: z.enum(['content', 'live', 'decisions', 'nothing']).optional(),
  /** A move away from the live version was dropped unfinished, so a rollback returns to live. */
  abandoned: z.object({ digest: z.string().optional() }).optional(),
  /** The servers' count of evictions that could have hit the index, when it was last known to be whole. */
  evictions: z.number().optional(),
  /** Since the last deep GC, a loss may have left keys that the record does not list. */
  hasOrphans: z.boolean().optional(),

  // What may be loaded.
  paused: z.object({ reason: z.string(), at: time }).optional(),
  /** Content that was rolled back. `distinct` is its digest without repeats, where that is known. */
  rejected: z.array(exportMarkSchema.extend({ distinct: z.string().optional() })),
  /** The highest upstream version seen. */
  upstream: originSchema.optional(),

  // What happened last.
  /** When the cohort's essence last changed. essence.ts says what that is. */
  decidedAt: time.optional(),
  /** The last version that replaced the content, and did not only edit it. */
  lastWhole: z
    .object({
      version: time,
      isEmpty: z.boolean().optional(),
      size: z.number().optional(),
      formula: z.custom<Formula>().optional(),
    })
    .optional(),
  lastModified: time.optional(),
  lastChecked: time.optional(),
  held: resultSchema.optional(),
  lastError: z
    .object({ name: z.string(), message: z.string(), at: time, action: actionSchema.optional() })
    .optional(),
  figures: figuresSchema.optional(),

  /** Each feature's own state, by its name. See part.ts. */
  parts: z.record(z.string(), z.unknown()).optional(),
});

/** A private copy of a record. Only named, pure functions change one. */
export type Draft = z.infer<typeof recordSchema> & {
  /** Further fields of the record's hash, which the next write sets or removes. */
  attachments?: Record<string, string | undefined> | undefined;
};

/** A record as all other code sees it. */
export type CohortRecord = Frozen<Draft>;
export type Frozen<T> = unknown extends T
  ? T
  : T extends (infer Item)[]
    ? Frozen<Item>[]
    : { readonly [Key in keyof T]: Frozen<T[Key]> };

/** A version that has been written in full. */
export interface StoredVersion {
  readonly cohort: string;
  readonly version: string;
  readonly manifest: Manifest;
  readonly size: number | undefined;
  readonly owners?: BucketLabels | undefined;
  /** These are the version's overrides, and not its members. */
  readonly isOverrides?: boolean | undefined;
  /** Whoever reads a bucket gets it with these ids flipped. */
  readonly flipped?: StoredVersion | undefined;
}

/** What readers are told of the live version. It changes in the same write as the record. */
export interface Description {
  readonly cohortId: string;
  readonly groupType: string;
  readonly size: number;
  readonly lastModified: number;
  readonly lastChecked: number;
  readonly digest: string;
  readonly idScheme?: IdScheme | undefined;
}

export function newId(): string {
  return randomBytes(8).toString('hex');
}

export function newRecord(cohort: string, groupType: string): Draft {
  return {
    id: newId(),
    cohort,
    groupType,
    versions: {},
    doomed: [],
    writers: {},
    waiters: [],
    newest: {},
    rejected: [],
  };
}

export function versionOf(record: CohortRecord, id: string | undefined): Readonly<Version> | undefined {
  return id === undefined ? undefined : record.versions[id];
}

/** With no id, the empty version. */
export function storedVersion(record: CohortRecord, id: string | undefined): StoredVersion {
  const { manifest = '', size, owners } = id === undefined ? { size: 0 } : record.versions[id]!;
  return {
    cohort: record.cohort,
    version: id ?? '',
    manifest: decodeManifest(manifest),
    size,
    owners: decodeLabels(owners),
  };
}

export function describe(record: CohortRecord): Description | undefined {
  const live = record.live && record.versions[record.live];
  if (!live) return undefined;
  return {
    cohortId: record.cohort,
    groupType: record.groupType,
    size: live.size!,
    lastModified: record.lastModified!,
    lastChecked: record.lastChecked ?? record.lastModified!,
    digest: live.digest!,
    ...(record.idScheme && { idScheme: record.idScheme }),
  };
}

/** What a version has taken in of an input. Revision 0 is nothing. */
export function heldBy(record: CohortRecord, id: string | undefined, input: string): Readonly<Held> {
  return versionOf(record, id)?.holds?.[input] ?? { revision: 0 };
}
