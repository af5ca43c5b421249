import type { BucketLabels } from '../blocks/bucket-lists.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import type { Layout } from '../contract/layout.js';
import type { CohortRecord } from '../core/record.js';
import { SLOT_COUNT, tagForSlot } from '../redis/slots.js';

export const MARKER_COUNT = 64;

export interface BucketName {
  readonly cohort: string;
  readonly version: string;
  /** For the buckets that it shares, the versions whose keys they are. */
  readonly owners?: BucketLabels | undefined;
  /** A version's overrides are numbered on from its members' buckets. */
  readonly isOverrides?: boolean | undefined;
}

/** What the name of a key with blocks says. `id` is a version's or a change set's. */
export interface ParsedKey {
  readonly cohort: string;
  readonly id: string;
  readonly bucket: number;
}

/** An index that another system hosts, under names of its own. */
export interface HostedIndex {
  readonly layout: Layout;
  memberPrefix(groupType: string): string;
  /** The keys of the copies of versions that it has let go of, and that have yet to expire. */
  retiredCopies(record: CohortRecord): string[];
}

/** The two keys of a marker, which are in one slot. */
export interface MarkerKeys {
  readonly address: string;
  readonly generation: string;
}

/** The names of the core's keys. Each feature names its own. Cohort ids are percent-encoded, so that none can add a colon or a hash tag. */
export class Keys {
  readonly prefix: string;
  /** Absent when the index is our own. */
  readonly hostedIndex: HostedIndex | undefined;
  #directory: readonly string[] | undefined;

  constructor(prefix: string, hostedIndex?: HostedIndex) {
    this.prefix = prefix;
    this.hostedIndex = hostedIndex;
  }

  /** An index key is this followed by the member's id. */
  memberPrefix(groupType: string): string {
    return this.hostedIndex?.memberPrefix(groupType) ?? `${this.prefix}:m:${groupType}:`;
  }

  get registry(): string {
    return `${this.prefix}:cohorts`;
  }

  get queue(): string {
    return `${this.prefix}:queue`;
  }

  /** Shared by the copies of `run`. */
  get ticks(): string {
    return `${this.prefix}:ticks`;
  }

  get rejectedConfig(): string {
    return `${this.prefix}:rejected-config`;
  }

  record(cohort: string): string {
    return `${this.prefix}:cohort:${encodeURIComponent(cohort)}`;
  }

  /** The cohort whose record this is. Undefined for anything that `record` would not have produced. */
  parseRecord(key: string): string | undefined {
    const start = this.record('');
    return key.startsWith(start) ? decodeCohort(key.slice(start.length)) : undefined;
  }

  get bucketPrefix(): string {
    return `${this.prefix}:bucket:`;
  }

  bucket({ cohort, version, owners, isOverrides }: BucketName, bucket: number): string {
    const number = isOverrides ? BUCKET_COUNT + bucket : bucket;
    return `${this.bucketPrefix}${encodeURIComponent(cohort)}:${owners?.get(bucket) ?? version}:${number}`;
  }

  /** Undefined for anything that `bucket` would not have produced. */
  parseBucket(key: string): ParsedKey | undefined {
    const parsed = parseKey(key, this.bucketPrefix, /^[0-9a-f]{16}$/, 2 * BUCKET_COUNT);
    return parsed && { ...parsed, bucket: parsed.bucket % BUCKET_COUNT };
  }

  markers(cohort: string): MarkerKeys[] {
    const name = encodeURIComponent(cohort);
    return markerTags().map((tag) => {
      const start = `${this.prefix}:marker:{${tag}}`;
      return { address: `${start}:${name}`, generation: `${start}:generation:${name}` };
    });
  }

  /** The copies of the directory, one in the slot of each marker. */
  get directory(): readonly string[] {
    return (this.#directory ??= markerTags().map((tag) => `${this.prefix}:directory:{${tag}}`));
  }

  touch(slot: number): string {
    return `${this.prefix}:touch:{${tagForSlot(slot)}}`;
  }
}

/** Splits a key of the form `<prefix><cohort>:<id>:<number>`. */
export function parseKey(
  key: string,
  prefix: string,
  idPattern: RegExp,
  buckets: number,
): ParsedKey | undefined {
  const [, name = '', id = '', number] =
    /^([^:]+):([^:]+):(0|[1-9]\d{0,4})$/.exec(key.slice(prefix.length)) ?? [];
  if (!key.startsWith(prefix) || !idPattern.test(id) || Number(number) >= buckets) return undefined;
  const cohort = decodeCohort(name);
  return cohort === undefined ? undefined : { cohort, id, bucket: Number(number) };
}

function decodeCohort(name: string): string | undefined {
  try {
    const cohort = decodeURIComponent(name);
    return encodeURIComponent(cohort) === name ? cohort : undefined;
  } catch {
    return undefined;
  }
}

/** The hash tags of evenly spaced slots, so that any shard with a run of 256 slots has a marker. */
export function markerTags(): string[] {
  return Array.from({ length: MARKER_COUNT }, (_, index) => tagForSlot(slotOfMarker(index)));
}

export function slotOfMarker(index: number): number {
  return ((index + 0.5) * SLOT_COUNT) / MARKER_COUNT;
}

/** A SCAN pattern for the keys that start with exactly this text. */
export function startingWith(text: string): string {
  return `${text.replace(/[\\*?[\]]/g, '\\$&')}*`;
}
