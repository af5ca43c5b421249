// A cohort's record: the one small document that says what is live, what is moving and who is at work.

import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { type BucketLabels, decodeLabels } from '../blocks/bucket-lists.js';
import { decodeManifest, type Manifest } from '../blocks/manifest.js';
import { type IdScheme, idSchemeSchema } from '../contract/id-scheme.js';
import { notesSchema } from '../contract/notes.js';
import { actionSchema } from '../contract/request.js';
import { resultSchema } from '../contract/result.js';
import { originSchema } from '../contract/source.js';
import { historySchema, periodSchema } from '../history/entries.js';

/** Times are milliseconds on the clock of the server that holds the record. */
const time = z.number();
const versionId = z.string();

const versionSchema = z.object({
  /** Absent while the version is being written. */
  manifest: z.string().optional(),
  digest: z.string().optional(),
  /** Distinct ids, known once the version has been promoted. */
  size: z.number().optional(),
  rows: z.object({ read: z.number(), empty: z.number(), erased: z.number().optional() }).optional(),
  /** What the source's reader noticed, for the result. */
  notes: notesSchema.optional(),
  origin: originSchema.optional(),
  /** When its source was written, if that says. */
  written: z.number().optional(),
  /** Where a snapshot's next invocation continues its scan. Absent while one is at work. */
  resumeAt: z.object({ layout: z.string(), primary: z.number(), cursor: z.string() }).optional(),
  damaged: z.boolean().optional(),
  /** Revisions of the list of erased ids: one whose ids it does not hold, and the one that its source was read with. */
  checked: z.number().optional(),
  sieved: z.number().optional(),
  /** For `history`: where its content came from, if not from a source. */
  source: z.string().optional(),
  /** When the pushes came that made its content, and those that a rollback to a named version leaves out of it. */
  pushed: periodSchema.optional(),
  discards: periodSchema.optional(),

  // A *derived* version is made from another, by rewriting only the buckets that change.
  /** For each bucket that it shares with an earlier version, the version whose key that is. */
  owners: z.string().optional(),
  /** The manifest of its overrides: the ids on which a pin makes the members differ from the content. */
  overrides: z.string().optional(),
  /** Members minus content, in ids. */
  surplus: z.number().optional(),
  /** Stands for the content, where `digest` does not. */
  contentDigest: z.string().optional(),
  /** The pins that its members agree with: their revision, and a sum of those in each bucket. */
  pins: z.object({ revision: z.number(), sums: z.string() }).optional(),
});
export type Version = z.infer<typeof versionSchema>;

/** A range of buckets, and how far it is known to be applied and replicated. */
const partitionSchema = z.object({
  next: z.number(),
  end: z.number(),
  /** Writes of bucket `next` that are done. */
  written: z.number(),
  before: z.number(),
  added: z.number(),
  removed: z.number(),
  /** What it has written of the move's change set. That is whole only if `buckets` add up to all of them. */
  recorded: z
    .object({
      buckets: z.number(),
      blocks: z.number(),
      bytes: z.number(),
      joined: z.number(),
      left: z.number(),
    })
    .optional(),
});
export type Partition = z.infer<typeof partitionSchema>;

/** A change to the index: add `to - from`, remove `from - to`. A missing end is the empty set. */
const moveSchema = z.object({
  id: z.string(),
  action: actionSchema,
  request: z.string(),
  from: versionId.optional(),
  to: versionId.optional(),
  /** `from` is a snapshot of the index. */
  rebuild: z.boolean(),
  /** The stamp up to which `to` accounts for the inbox. */
  pushes: z.number().optional(),
  partitions: z.array(partitionSchema),
  /** When its last owner's lease ended. */
  idleSince: time.optional(),
  restarts: z.number(),
});
export type Move = z.infer<typeof moveSchema>;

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
export type Progress = z.infer<typeof progressSchema>;

/** What is kept for a cohort in an index that another system, its host, also reads and can write. */
const takeoverSchema = z.object({
  layout: z.object({ project: z.string(), prefix: z.string() }),
  /** Each `lastModified` under which the host may have a copy of a version, listed before it is written. */
  stamps: z.array(time),
  /** Those that it let go of last, whose copies are about to expire. */
  retired: z.array(time).optional(),
  /** What the next promotion will publish. */
  pending: z.object({ version: versionId, lastModified: time, size: z.number() }).optional(),
  /** The host may have a list of the members, with which it could take them out of the index. */
  exposed: z.boolean().optional(),
});
export type Takeover = z.infer<typeof takeoverSchema>;

/** The range in which every shard's generation must lie. generation.ts explains it. */
const generationSchema = z.object({
  issued: z.number(),
  confirmed: z.number(),
  /** Of the live version that `confirmed` vouches for. */
  lastModified: time.optional(),
});

/** Digests of a version's members without repeats: of all of them, and of those in the first bucket. */
const fingerprintSchema = z.object({ digest: z.string(), sample: z.string() });
export type Fingerprint = z.infer<typeof fingerprintSchema>;

export const recordSchema = z.object({
  /** Tells this record from one that is made after it has been lost. */
  id: z.string(),
  cohort: z.string(),
  groupType: z.string(),
  takeover: takeoverSchema.optional(),
  /** What the ids of its versions have been through. Absent when they are stored as they came. */
  idScheme: idSchemeSchema.optional(),
  /** The scheme in which a request is reading the cohort's first version. */
  firstScheme: z.object({ request: z.string(), scheme: idSchemeSchema }).optional(),
  /** The oldest formats whose releases may read this cohort's versions, and change it. Absent is 1. */
  minReader: z.number().optional(),
  minWriter: z.number().optional(),

  /** Exactly the versions that the pointers below name. */
  versions: z.record(versionId, versionSchema),
  live: versionId.optional(),
  previous: z.object({ version: versionId, retiredAt: time, keepUntil: time }).optional(),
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
  /** Versions that nothing can point at again, and whose buckets may still exist. */
  doomed: z.array(versionId),
  /** The same for single buckets, as `<owner>:<bucket>`, of versions that share some. */
  doomedBuckets: z.array(z.string()).optional(),
  history: historySchema.optional(),
  /** What was last seen of the pins, which are kept apart from the record so that they outlast it. */
  pins: z.object({ revision: z.number(), count: z.number(), lostAt: time.optional() }).optional(),

  /** Revisions of the list of erased ids, which erasures.ts explains. */
  erasures: z.object({ erasedAt: z.number(), unerasedAt: z.number(), purged: z.number() }).optional(),
  /** Since the last deep GC, a loss may have left keys that the record does not list. */
  hasOrphans: z.boolean().optional(),
  /** inbox.ts explains these stamps. `judged` is the last list that went to the brake, and `tooLarge` the last one past `maxSize`. */
  inbox: z
    .object({
      applied: z.number(),
      revision: z.number(),
      list: z.number(),
      listOpenedAt: z.number(),
      judged: z.number().optional(),
      tooLarge: z.number().optional(),
      mayHaveLost: z.boolean().optional(),
    })
    .optional(),

  lease: ticketSchema.extend({ until: time, progress: progressSchema }).optional(),
  /** When each worker's right to write to the index ends. */
  writers: z.record(z.string(), time),
  waiters: z.array(ticketSchema.extend({ until: time })),
  /** The newest request of each kind to have held the lease. */
  newest: z.object({ manual: admittedSchema.optional(), automatic: admittedSchema.optional() }),

  generation: generationSchema.optional(),
  /** A `Damage` code: why the index cannot be trusted. Only a rebuild clears it. */
  damage: z.string().optional(),
  /** An earlier record was lost, so having no live version does not mean having no members. */
  lost: z.boolean().optional(),
  /** A move away from the live version was dropped unfinished, so a rollback returns to live. */
  abandoned: z.object({ digest: z.string().optional() }).optional(),
  /** The servers' count of evictions that could have hit the index, when it was last known to be whole. */
  evictions: z.number().optional(),

  paused: z.object({ reason: z.string(), at: time }).optional(),
  /** Digests that were rolled back. */
  rejected: z.array(z.string()),
  /** By rejected digest, what recognises the same members with other repeats. */
  rejectedMembers: z.record(z.string(), fingerprintSchema).optional(),
  /** The highest upstream version seen. */
  upstream: originSchema.optional(),
  lastModified: time.optional(),
  lastChecked: time.optional(),
  held: resultSchema.optional(),
  lastError: z
    .object({ name: z.string(), message: z.string(), at: time, action: actionSchema.optional() })
    .optional(),

  /** The seconds without a successful sync after which the cohort is stale, and when that was first asked. */
  expected: z.object({ staleAfter: z.number(), since: time }).optional(),
  /** These two hold only while `at` is `lastChecked` or `lastModified`, which a command of format 1 moves on. */
  lastSync: z.object({ at: time, seconds: z.number() }).optional(),
  lastChange: z.object({ at: time, added: z.number(), removed: z.number() }).optional(),
  totals: z.object({ added: z.number(), removed: z.number(), failures: z.number() }).optional(),
  /** Entries that the last verify found missing or extra, until a rebuild. */
  drift: z.number().optional(),
});

/** A private copy of a record. Only the functions in this folder change one. */
export type Draft = z.infer<typeof recordSchema>;
/** A record as all other code sees it. */
export type CohortRecord = Frozen<Draft>;
type Frozen<T> = T extends (infer Item)[] ? Frozen<Item>[] : { readonly [Key in keyof T]: Frozen<T[Key]> };

/** All that a reader needs, so that a later release can change the rest without breaking readers. */
export const publishedSchema = recordSchema
  .pick({
    cohort: true,
    groupType: true,
    takeover: true,
    idScheme: true,
    live: true,
    lastModified: true,
    lastChecked: true,
  })
  .extend({
    versions: z.record(
      versionId,
      versionSchema.pick({ manifest: true, digest: true, size: true, owners: true }),
    ),
    history: historySchema.pick({ first: true, reach: true, next: true, firstLoad: true }).optional(),
  });
export type PublishedRecord = Frozen<z.infer<typeof publishedSchema>>;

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
export function storedVersion(record: PublishedRecord, id: string | undefined): StoredVersion {
  const { manifest = '', size, owners } = id === undefined ? { size: 0 } : record.versions[id]!;
  return {
    cohort: record.cohort,
    version: id ?? '',
    manifest: decodeManifest(manifest),
    size,
    owners: decodeLabels(owners),
  };
}

export function describe(record: PublishedRecord): Description | undefined {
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
