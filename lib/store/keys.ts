import type { BucketLabels } from '../blocks/bucket-lists.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import type { Layout } from '../contract/layout.js';
import { PUSH_LIMITS } from '../pushes/schema.js';
import { SLOT_COUNT, tagForSlot } from '../redis/slots.js';

const MARKER_COUNT = 64;
const SCHEME_COPIES = 3;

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
  /** Its copy of a version, for downloads. */
  blob(cohort: string, lastModified: number): string;
}

/** The two keys of a marker, which are in one slot. */
export interface MarkerKeys {
  readonly place: string;
  readonly generation: string;
}

export interface SurveyKeys {
  readonly turn: string;
  readonly missing: string;
  /** One in each marker's slot. */
  readonly stamps: readonly string[];
  extract(cohort: string): string;
  page(cohort: string, at: number): string;
}

/** The name of every key. Cohort ids are percent-encoded, so that none can add a colon or a hash tag. */
export class Keys {
  readonly prefix: string;
  /** Absent when the index is our own. */
  readonly hostedIndex: HostedIndex | undefined;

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

  record(cohort: string): string {
    return `${this.prefix}:cohort:${encodeURIComponent(cohort)}`;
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

  get changesPrefix(): string {
    // No cohort's name has a bare @, so one scan finds both kinds of bucket, and format 1 takes these for neither.
    return `${this.bucketPrefix}@changes:`;
  }

  changes(cohort: string, changeSet: string, bucket: number): string {
    return `${this.changesPrefix}${encodeURIComponent(cohort)}:${changeSet}:${bucket}`;
  }

  parseChanges(key: string): ParsedKey | undefined {
    return parseKey(key, this.changesPrefix, /^\d+-[0-9a-f]{16}$/, BUCKET_COUNT);
  }

  /** The cohorts that take pushes. */
  get inboxes(): string {
    return `${this.prefix}:inboxes`;
  }

  inbox(cohort: string): string {
    return `${this.prefix}:inbox:${encodeURIComponent(cohort)}`;
  }

  /** One page of a push. `name` is the delivery's id and its nonce. */
  page(cohort: string, name: string, page: number): string {
    return `${this.bucketPrefix}@pushed:${encodeURIComponent(cohort)}:${name}:${page}`;
  }

  parsePage(key: string): ParsedKey | undefined {
    return parseKey(
      key,
      `${this.bucketPrefix}@pushed:`,
      /^[0-9a-f]{32}-[0-9a-f]{16}$/,
      PUSH_LIMITS.pages + 1,
    );
  }

  pins(cohort: string): string {
    return `${this.prefix}:pins:${encodeURIComponent(cohort)}`;
  }

  get erased(): string {
    return `${this.prefix}:erased`;
  }

  /** Each repeats the revision of that list. */
  get witnesses(): string[] {
    return markerTags().map((tag) => `${this.prefix}:erased:{${tag}}`);
  }

  markers(cohort: string): MarkerKeys[] {
    const name = encodeURIComponent(cohort);
    return markerTags().map((tag) => {
      const start = `${this.prefix}:marker:{${tag}}`;
      return { place: `${start}:${name}`, generation: `${start}:generation:${name}` };
    });
  }

  survey(groupType: string): SurveyKeys {
    const start = `${this.prefix}:survey:${encodeURIComponent(groupType)}`;
    const extract = (cohort: string): string => `${start}:extract:${encodeURIComponent(cohort)}`;
    return {
      turn: `${start}:turn`,
      missing: `${start}:missing`,
      stamps: markerTags().map((tag) => `${start}:stamp:{${tag}}`),
      extract,
      page: (cohort, at) => `${extract(cohort)}:${at}`,
    };
  }

  /** In the middle of each third of the slots. */
  schemeCopies(groupType: string): string[] {
    return Array.from({ length: SCHEME_COPIES }, (_, index) => {
      const tag = tagForSlot(Math.floor(((index + 0.5) * SLOT_COUNT) / SCHEME_COPIES));
      return `${this.prefix}:scheme:{${tag}}:${groupType}`;
    });
  }

  touch(slot: number): string {
    return `${this.prefix}:touch:{${tagForSlot(slot)}}`;
  }
}

function parseKey(key: string, prefix: string, idPattern: RegExp, buckets: number): ParsedKey | undefined {
  const [, name = '', id = '', number] =
    /^([^:]+):([^:]+):(0|[1-9]\d{0,4})$/.exec(key.slice(prefix.length)) ?? [];
  if (!key.startsWith(prefix) || !idPattern.test(id) || Number(number) >= buckets) return undefined;
  try {
    const cohort = decodeURIComponent(name);
    return encodeURIComponent(cohort) === name ? { cohort, id, bucket: Number(number) } : undefined;
  } catch {
    return undefined;
  }
}

/** Of evenly spaced slots, so that any shard with a run of 256 slots has one. */
function markerTags(): string[] {
  return Array.from({ length: MARKER_COUNT }, (_, index) =>
    tagForSlot(((index + 0.5) * SLOT_COUNT) / MARKER_COUNT),
  );
}

/** A SCAN pattern for the keys that start with exactly this text. */
export function startingWith(text: string): string {
  return `${text.replace(/[\\*?[\]]/g, '\\$&')}*`;
}
