// Making a version from a stored one, by rewriting only the buckets that its inputs change.

import { createHash } from 'node:crypto';
import { encodeLabels } from '../blocks/bucket-lists.js';
import { BUCKETS } from '../blocks/hash.js';
import type { Manifest } from '../blocks/manifest.js';
import { decodeManifest, digestOf, encodeManifest } from '../blocks/manifest.js';
import { overridesOf } from '../core/content.js';
import type { CohortRecord, StoredVersion } from '../core/record.js';
import { storedVersion, versionOf } from '../core/record.js';
import { markUpToDate, replaceSpare, saveDerived } from '../core/staging.js';
import { type Holds, provenanceOf, type Version } from '../core/version.js';
import type { Input, Revision } from '../feature/input.js';
import { isVersionWhole } from '../store/buckets.js';
import { CohortLease } from './cohort-lease.js';
import { INPUTS } from './features.js';
import { observeInputs, outdatedSpares, SPARE_INPUTS } from './inputs.js';
import { listNewVersion, makePermanent } from './new-version.js';
import type { Rewritten } from './rewrite.js';
import { rewriteBuckets } from './rewrite.js';

export interface Derivation {
  readonly base: string | undefined;
  /** Leaves out the inputs that change the content. */
  readonly keepContent?: boolean | undefined;
  /** Leaves out every input but these. */
  readonly inputs?: readonly Input[];
  /** A further revision, which is no input's. */
  readonly extra?: Revision | undefined;
}

export interface Derived {
  readonly record: CohortRecord;
  /** The new version's id, or the base's if that needed no change. */
  readonly id: string | undefined;
  readonly holds: Holds;
  /** How many more members it has than the base. */
  readonly sizeGain: number;
}

/** Gives a version that is the base, brought up to date with every input. */
export async function derive(
  lease: CohortLease,
  found: CohortRecord,
  { base, keepContent, inputs = INPUTS, extra }: Derivation,
): Promise<Derived> {
  const record = await observeInputs(lease, found);
  const heldBefore = versionOf(record, base)?.holds ?? {};
  const holds = { ...heldBefore };
  const revisions = extra ? [extra] : [];
  const editors: (Input | undefined)[] = extra ? [undefined] : [];
  for (const input of inputs.filter(({ edits }) => !(edits && keepContent))) {
    const revision = await input.revise(lease, record, base);
    if (revision?.held) holds[input.name] = revision.held;
    if (revision) revisions.push(revision);
    if (revision?.labels) editors.push(input);
  }
  // An input's sums of the content no longer hold once anything else has edited that.
  for (const input of inputs.filter(({ name, edits }) => edits && holds[name]?.sums !== undefined))
    if (editors.some((editor) => editor !== input)) holds[input.name] = { revision: 0 };

  // A cohort with no version stays empty until it has content, whatever else its inputs say.
  const hasContent = base !== undefined || revisions.some(({ labels }) => labels);
  const buckets = hasContent ? new Set(revisions.flatMap((revision) => revision.buckets)) : new Set<number>();
  if (buckets.size > 0) {
    const listed = await listNewVersion(lease, 'derived');
    const rewritten = await rewriteBuckets(lease, listed, { base, revisions, buckets });
    if (rewritten.buckets.size > 0) {
      const version = { ...storageOf(record, base, rewritten), holds };
      const described = rewritten.changesContent
        ? withNewContent(version, versionOf(record, base), revisions)
        : { ...version, ...provenanceOf(versionOf(record, base) ?? {}) };
      const saved = await lease.update((current) => saveDerived(current, listed.id, described));
      return { record: saved.record, id: listed.id, holds, sizeGain: rewritten.sizeGain };
    }
  } else if (JSON.stringify(holds) === JSON.stringify(heldBefore) && !record.derived) {
    return { record, id: base, holds, sizeGain: 0 };
  }
  const marked = await lease.update((current) => markUpToDate(current, base, holds));
  return { record: marked.record, id: base, holds, sizeGain: 0 };
}

/** Which buckets the new version has, and whose keys they are. */
function storageOf(record: CohortRecord, base: string | undefined, rewritten: Rewritten): Version {
  const [baseMembers, baseOverrides] = [storedVersion(record, base), overridesOf(record, base)];
  const merged = (written: Manifest, { manifest }: StoredVersion): Manifest =>
    BUCKETS.map((bucket) => (rewritten.buckets.has(bucket) ? written : manifest)[bucket]!);
  const [members, overrides] = [
    merged(rewritten.members, baseMembers),
    merged(rewritten.overrides, baseOverrides),
  ];
  const shared = BUCKETS.filter(
    (bucket) => !rewritten.buckets.has(bucket) && members[bucket]!.ids + overrides[bucket]!.ids > 0,
  );
  return {
    manifest: encodeManifest(members),
    digest: digestOf(members),
    owners: encodeLabels(new Map(shared.map((bucket) => [bucket, baseMembers.owners?.get(bucket) ?? base!]))),
    overrides: encodeManifest(overrides) || undefined,
    surplus: (versionOf(record, base)?.surplus ?? 0) + rewritten.surplusGain || undefined,
  };
}

/** It drops the base's origin, so the next sync reads and compares its source even if that is unchanged. */
function withNewContent(
  version: Version,
  base: Readonly<Version> | undefined,
  revisions: readonly Revision[],
): Version {
  const labels: Revision['labels'] = Object.assign({}, ...revisions.map((revision) => revision.labels));
  const holds = Object.entries(version.holds!).map(([input, held]) => [
    input,
    { ...held, whenRead: undefined },
  ]);
  return {
    ...version,
    formula: base?.formula,
    notes: base?.notes,
    shapes: base?.shapes,
    ...labels,
    holds: Object.fromEntries(holds),
    contentDigest: labels!.contentDigest ?? digestOfContent(version),
  };
}

/**
 * A digest of the members and the overrides, which together determine the content. With no overrides, the members are
 * the content.
 */
function digestOfContent({ digest, overrides }: Version): string {
  if (!overrides) return digest!;
  return createHash('sha256')
    .update(digest!)
    .update(digestOf(decodeManifest(overrides)))
    .digest('hex')
    .slice(0, 16);
}

/** Brings the spare versions up to date. The index equals neither, so this takes no move. */
export async function reviseSpares(lease: CohortLease, found: CohortRecord): Promise<CohortRecord> {
  let record = found;
  for (const old of outdatedSpares(found)) record = await reviseSpare(lease, record, old);
  return record;
}

async function reviseSpare(lease: CohortLease, found: CohortRecord, old: string): Promise<CohortRecord> {
  if (found.versions[old]!.damaged || !(await isVersionWhole(lease.store, found, old)))
    return (await lease.update((current) => replaceSpare(current, old, undefined))).record;

  // A held version stays as it came, without pins, and its keys go on expiring.
  const isHeld = old === found.hold?.version;
  const inputs = isHeld ? SPARE_INPUTS : INPUTS;
  const { record, id, sizeGain } = await derive(lease, found, { base: old, keepContent: true, inputs });
  if (id === old) return record;
  if (!isHeld) await makePermanent(lease.store, record, [id]);
  return (await lease.update((current) => replaceSpare(current, old, id, sizeGain))).record;
}
