// A version is one stored copy of a cohort's members. The record describes each one that exists.

import * as z from 'zod';
import type { Formula } from '../contract/formula.js';
import { notesSchema } from '../contract/notes.js';
import { originSchema } from '../contract/source.js';

/** A stretch of time, in milliseconds since the epoch. */
export const periodSchema = z.object({ from: z.number(), to: z.number() });
export type Period = z.infer<typeof periodSchema>;

/** What a version has taken in of one *input*: something stored outside the record that changes members. */
const heldSchema = z.object({
  revision: z.number(),
  /** The input's revision when the version's source was read. */
  whenRead: z.number().optional(),
  /** For an input that cannot tell which buckets have changed since a revision: a sum of each. */
  sums: z.string().optional(),
  /** The revision of the erased ids that those sums leave out. */
  sieved: z.number().optional(),
});
export type Held = z.infer<typeof heldSchema>;

/** Recognises an export. `sample` is the digest of its first bucket, without repeats. */
export const exportMarkSchema = z.object({ digest: z.string(), sample: z.string().optional() });
export type ExportMark = z.infer<typeof exportMarkSchema>;

export const versionSchema = z.object({
  /** Absent while the version is being written. */
  manifest: z.string().optional(),
  digest: z.string().optional(),
  /** Distinct ids, known once the version has been promoted. */
  size: z.number().optional(),
  /** Where a snapshot's next invocation continues its scan. Absent while one is at work. */
  resumeAt: z.object({ layout: z.string(), primary: z.number(), cursor: z.string() }).optional(),
  damaged: z.boolean().optional(),
  /** By the name of the input. */
  holds: z.record(z.string(), heldSchema).optional(),

  // Where its content came from.
  formula: z.custom<Formula>().optional(),
  rows: z.object({ read: z.number(), empty: z.number(), erased: z.number().optional() }).optional(),
  notes: notesSchema.optional(),
  /** How many of its ids had each shape, if they were hashed. Other ids show their shapes themselves. */
  shapes: z.record(z.string(), z.number()).optional(),
  origin: originSchema.optional(),
  /** When its source was written, if that says. */
  written: z.number().optional(),
  /** The export that was loaded along with it, as that came and before any edit on top. */
  exported: exportMarkSchema.optional(),
  /** For people to read, if the content is not a source's. */
  source: z.string().optional(),
  /** When the edits came that made its content, and those that a rollback to a named version leaves out of it. */
  edited: periodSchema.optional(),
  discards: periodSchema.optional(),

  // A *derived* version is made from another, by rewriting only the buckets that change.
  /** For each bucket that it shares with an earlier version, the version whose key that is. */
  owners: z.string().optional(),
  /** The manifest of its overrides: the ids on which its members differ from its content. */
  overrides: z.string().optional(),
  /** Members minus content, in ids. */
  surplus: z.number().optional(),
  /** Stands for the content, where `digest` does not. */
  contentDigest: z.string().optional(),
});
export type Version = z.infer<typeof versionSchema>;

/** What stays true of a version's content, whichever version holds it. */
export const provenanceSchema = versionSchema.pick({
  formula: true,
  rows: true,
  notes: true,
  shapes: true,
  origin: true,
  written: true,
  exported: true,
  source: true,
  edited: true,
  contentDigest: true,
});
export type Provenance = z.infer<typeof provenanceSchema>;

export function provenanceOf(version: Readonly<Version>): Provenance {
  const { formula, rows, notes, shapes, origin, written, exported, source, edited } = version;
  const contentDigest = version.contentDigest ?? version.digest;
  return { formula, rows, notes, shapes, origin, written, exported, source, edited, contentDigest };
}

export type Holds = NonNullable<Version['holds']>;
