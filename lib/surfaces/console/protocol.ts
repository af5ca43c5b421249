// What the page and the server say to each other. Each call is a POST of JSON, so no member's id is in a URL.

import * as z from 'zod';
import type { ActivityEntry } from '../../activity/schema.js';
import type { Overlap } from '../../computed/schema.js';
import { cohortIdSchema, digestSchema, groupTypeSchema, memberIdSchema } from '../../contract/names.js';
import type { Result, Samples } from '../../contract/result.js';
import type { CohortStatus, MemoryUse } from '../../contract/status.js';
import type { VaultStatus } from '../../contract/vault.js';
import type { HistoryEntry } from '../../history/schema.js';
import type { PersonEntry } from '../../person/schema.js';
import type { Pin } from '../../pins/schema.js';

export const PAGE_ROWS = 50;

const cohort = cohortIdSchema;
const page = z.int().min(1).default(1);
const search = z.string().default('');
const version = z.int().min(0);

const actionSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.enum(['pauseAll', 'resumeAll']) }),
  z.object({ kind: z.enum(['refresh', 'preview', 'pause', 'resume']), cohort }),
  z.object({ kind: z.literal('approve'), cohort, accept: digestSchema, ifVersion: version }),
  z.object({
    kind: z.literal('rollback'),
    cohort,
    ifVersion: version,
    to: version.optional(),
    rollbackToken: z.string().optional(),
  }),
  z.object({
    kind: z.literal('pin'),
    cohort,
    ids: z.array(memberIdSchema),
    pin: z.enum(['in', 'out']),
    for: z.string().optional(),
  }),
  z.object({ kind: z.literal('unpin'), cohort, id: memberIdSchema, isStored: z.boolean() }),
  z.object({ kind: z.literal('download'), cohort, since: version.optional(), forSpreadsheet: z.boolean() }),
]);
export type Action = z.infer<typeof actionSchema>;

const filterSchema = z.enum(['all', 'attention', 'running', 'paused', 'deleted']);
export type Filter = z.infer<typeof filterSchema>;

/** Any field named `cohort` or `cohorts` is checked against the key's scope. */
export const INPUTS = {
  viewer: z.object({}),
  cohorts: z.object({
    search,
    show: filterSchema.catch('all').default('all'),
    owner: z.string().optional(),
    page,
  }),
  trends: z.object({ cohorts: z.array(cohort).max(PAGE_ROWS) }),
  status: z.object({ cohort }),
  samples: z.object({ cohort, digest: digestSchema }),
  series: z.object({ cohort, lastChanged: z.string().optional() }),
  history: z.object({ cohort, lastChanged: z.string().optional(), page }),
  pins: z.object({ cohort, search, page }),
  activity: z.object({ cohort: cohort.optional(), page }),
  overlap: z.object({ cohorts: z.tuple([cohort, cohort]) }),
  person: z.object({ id: memberIdSchema, groupType: groupTypeSchema.optional() }),
  act: z.object({ action: actionSchema, reason: z.string().trim().min(1, 'must be given') }),
  ending: z.object({ task: z.string() }),
};

export type CallName = keyof typeof INPUTS;
export type Inputs = { [Name in CallName]: z.input<(typeof INPUTS)[Name]> };
export type Parsed = { [Name in CallName]: z.output<(typeof INPUTS)[Name]> };

export interface Replies {
  viewer: Viewer;
  cohorts: Fleet;
  trends: [cohort: string, sizes: number[]][];
  status: { status: CohortStatus; ageSeconds: number };
  samples: Samples;
  series: Series;
  history: Page<HistoryEntry>;
  pins: Page<Pin>;
  activity: Page<ActivityEntry>;
  overlap: Overlap;
  person: PersonEntry[];
  /** The task to ask `ending` about. */
  act: string;
  /** Null while it goes on. */
  ending: Ending | null;
}

export interface Viewer {
  /** The key's. Whoever came by the link has none. */
  readonly name?: string | undefined;
  readonly mayOperate: boolean;
  readonly coversAll: boolean;
  /** The Redis or the deployment, in words. */
  readonly place: string;
}

export interface Page<Row> {
  readonly rows: readonly Row[];
  readonly number: number;
  readonly pages: number;
  readonly total: number;
}

/** All of it is of the cohorts that the key covers. */
export interface Fleet {
  readonly page: Page<CohortStatus>;
  readonly counts: Readonly<Record<Filter, number>>;
  readonly members: number;
  readonly owners: readonly string[];
  readonly groupTypes: readonly string[];
  /** Only for a key that covers all cohorts. */
  readonly whole?: Whole | undefined;
  readonly ageSeconds: number;
}

export interface Whole {
  readonly vault?: VaultStatus | undefined;
  readonly memory?: MemoryUse | undefined;
  readonly configRejected?: string | undefined;
  /** A pause of all cohorts has not been lifted. */
  readonly isAllPaused: boolean;
}

/** A cohort's versions, oldest first. */
export type Series = Readonly<Record<'times' | 'sizes' | 'added' | 'removed', readonly number[]>>;

export interface Ending {
  readonly result?: Result | undefined;
  /** A sentence for each cohort that an action on many has failed for. */
  readonly problems?: readonly string[] | undefined;
  /** A path that gives the file, once. */
  readonly download?: string | undefined;
}
