import type { Layout } from '../contract/layout.js';
import { type AmplitudeLayout, DEFAULT_AMPLITUDE_PREFIX } from '../contract/names.js';
import type { CohortRecord } from '../core/record.js';
import type { HostedIndex } from '../store/keys.js';
import { takeoverPart } from './takeover/state.js';

/** A key under one cohort's hash tag. With neither field, it is one of the proxy's temp keys. */
export interface ProxyKeyName {
  readonly cohort: string;
  /** Of a members set or a blob. */
  readonly lastModified?: number;
  /** Of a members set that a release is writing. */
  readonly version?: string;
}

const COHORT_KEY =
  /^(.+)\}:(?:temp:(?:added|removed)_\d+|cohort-sync:members:([0-9a-f]{16})|[^:]+:(\d{1,15}))$/;

/** The keys of Amplitude's evaluation-proxy for one project. It writes cohort ids as they are. */
export class ProxyKeys implements HostedIndex {
  readonly layout: Layout;
  /** Every members set, blob and temp key starts with this. */
  readonly cohortPrefix: string;
  readonly root: string;

  /** Undefined for our own index. */
  static of(layout: AmplitudeLayout | undefined): ProxyKeys | undefined {
    return layout && new ProxyKeys(layout);
  }

  constructor({ project, prefix = DEFAULT_AMPLITUDE_PREFIX }: AmplitudeLayout) {
    this.layout = { project, prefix };
    this.root = `${prefix}:v4:projects:${project}`;
    this.cohortPrefix = `${prefix}:v4:{projects:${project}:cohort:`;
  }

  memberPrefix(groupType: string): string {
    return `${this.root}:memberships:${groupType}:`;
  }

  get descriptions(): string {
    return `${this.root}:cohorts`;
  }

  lock(cohort: string): string {
    return `${this.root}:locks:cohort_loading:${cohort}`;
  }

  members(cohort: string, groupType: string, lastModified: number): string {
    return this.#tagged(cohort, `${groupType}:${lastModified}`);
  }

  blob(cohort: string, lastModified: number): string {
    return this.#tagged(cohort, `blob:${lastModified}`);
  }

  retiredCopies(record: CohortRecord): string[] {
    return (takeoverPart.of(record)?.retired ?? []).map((lastModified) =>
      this.blob(record.cohort, lastModified),
    );
  }

  /** Drafts are ours. They share the cohort's slot, so that RENAME can put a finished one in place. */
  draftBlob(cohort: string, attempt: string): string {
    return this.#tagged(cohort, `cohort-sync:blob:${attempt}`);
  }

  draftMembers(cohort: string, version: string): string {
    return this.#tagged(cohort, `cohort-sync:members:${version}`);
  }

  /** Undefined for a draft blob, which expires by itself, and for any key of an unknown form. */
  parse(key: string): ProxyKeyName | undefined {
    const [, cohort, version, lastModified] = COHORT_KEY.exec(key.slice(this.cohortPrefix.length)) ?? [];
    if (cohort === undefined) return undefined;
    return { cohort, version, lastModified: lastModified === undefined ? undefined : Number(lastModified) };
  }

  #tagged(cohort: string, rest: string): string {
    return `${this.cohortPrefix}${cohort}}:${rest}`;
  }
}
