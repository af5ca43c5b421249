import type { ConfigurationOf } from '../../contract/configuration.js';
import type { IdSchemes } from '../../contract/id-scheme.js';
import type { AmplitudeLayout } from '../../contract/names.js';
import type { Notes, QuotedLine } from '../../contract/notes.js';
import type { Result } from '../../contract/result.js';
import type { SettingOverrides } from '../../contract/settings.js';
import type { Environment } from '../../login/environment.js';
import type { LogEntry } from '../local/host.js';
import type { Progress } from './progress.js';

/** What a client and each of its calls may be given. A call's own wins. */
export interface SharedOptions {
  /**
   * Tuning, as the command's options of the same names.
   * @default - as the cohort's definition says, and otherwise each setting's own default
   */
  readonly settings?: SettingOverrides | undefined;
  /**
   * Names the key that ids are hashed with: `env:<variable>` or `secretsmanager:<name or ARN>`. False says
   * that they are not hashed.
   * @default - as `idSchemes` or the deployment says, and otherwise as the group type has it. On Redis, `COHORT_SYNC_HASH_KEY` gives the key of a hashed type.
   */
  readonly hashKey?: string | false | undefined;
  /**
   * Whom `activity` names for a change.
   * @default - on a deployment the AWS identity, and otherwise `COHORT_SYNC_ACTOR` or the system's user. For an automatic request, the schedule.
   */
  readonly by?: string | undefined;
  /** Why the change is made, for `activity`. One line of at most 500 characters. */
  readonly reason?: string | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** On Redis: is given what each step logs. A deployment logs to CloudWatch. */
  readonly onLog?: ((entry: LogEntry) => void) | undefined;
  /** On Redis: is given the text of each line that a result's notes name. It may be a member's id. */
  readonly onQuote?: ((line: QuotedLine) => void) | undefined;
  /** Is given what was noticed in a source of ids that no result reports on, such as the ids to pin. */
  readonly onNotes?: ((notes: Notes) => void) | undefined;
  /** On a deployment: is given the AWS console's link to each execution that starts. */
  readonly onExecution?: ((link: string) => void) | undefined;
}

export interface ClientOptions extends SharedOptions {
  /**
   * The URL of a server, or of any node of a cluster. The state machine then runs in this process.
   * @default - `COHORT_SYNC_REDIS`, with the login that the other variables give
   */
  readonly redis?: string | undefined;
  /**
   * The CloudFormation stack of a deployment, to act on instead.
   * @default - `COHORT_SYNC_STACK`
   */
  readonly stack?: string | undefined;
  /**
   * The start of every key. A deployment knows its own.
   * @default - `COHORT_SYNC_PREFIX`, or else `cs`
   */
  readonly prefix?: string | undefined;
  /**
   * Puts the index where Amplitude's evaluation-proxy keeps it. A deployment knows its own.
   * @default - `COHORT_SYNC_AMPLITUDE_PROJECT`, or else the index is under `prefix`
   */
  readonly amplitude?: AmplitudeLayout | undefined;
  /**
   * The id scheme of each group type, as in the config. A deployment knows its own.
   * @default - each is as its first load fixed it
   */
  readonly idSchemes?: IdSchemes | undefined;
  /**
   * A folder or `s3://bucket/prefix` that holds what Redis must not lose. False says that Redis is trusted. A
   * deployment has its own.
   * @default - `COHORT_SYNC_VAULT`, or else a folder in the user's state folder, from the first decision on
   */
  readonly vault?: string | false | undefined;

  /** @internal This process keeps what every other does. */
  readonly isKeeper?: boolean | undefined;

  /** @internal What the command's config file says. */
  readonly configOf?: ConfigurationOf | undefined;
  /**
   * Where the variables above are looked up.
   * @default process.env
   */
  readonly environment?: Environment | undefined;
}

export interface CallOptions extends SharedOptions {
  /** Stops the call, which then throws the signal's reason. A deployment's execution goes on. */
  readonly signal?: AbortSignal | undefined;
}

export interface SyncOptions extends CallOptions {
  /**
   * What the ids identify.
   * @default - the cohort's own group type, or `User` for a new cohort
   */
  readonly groupType?: string | undefined;
  /**
   * Trims and lowercases ids. The first load of a group type fixes this.
   * @default - as the group type has it, or else false
   */
  readonly lowercase?: boolean | undefined;
  /** Works out what would change, and changes nothing. */
  readonly dryRun?: boolean | undefined;
  /** Loads whatever the source has, past the brake. */
  readonly force?: boolean | undefined;
  /** The digest of a held version, which is loaded as it is stored. Members are read only if it no longer is. */
  readonly accept?: string | undefined;
  /** Refuses the sync unless this version from `history` is still live, and what it accepts is still held. */
  readonly ifVersion?: number | undefined;
  /** Runs as a schedule does: it respects a pause, and never cancels a request that was made by hand. */
  readonly automatic?: boolean | undefined;
  /**
   * From now on, the cohort is stale when no sync has succeeded for this long: seconds, text such as
   * `3 hours`, or false for never.
   * @default - as it was
   */
  readonly staleAfter?: number | string | false | undefined;
  /**
   * From now on, whom to ask about the cohort, and what it is for. An empty text removes one.
   * @default - as they were
   */
  readonly owner?: string | undefined;
  readonly description?: string | undefined;
}

export interface ActivityOptions extends CallOptions {
  /** @default 100 */
  readonly limit?: number | undefined;
  /** Lists only what came before this entry's `id` or `time`, or before a day such as `2027-01-31`. */
  readonly before?: string | undefined;
}

export interface PinOptions extends CallOptions {
  /** Why, for whoever lists the pins later. At most 200 characters. */
  readonly note?: string | undefined;
  /**
   * The pins end after this long, as an `unpin` would end them: seconds, or text such as `14 days`.
   * @default - they stay
   */
  readonly for?: number | string | undefined;
  /** Or they end at this time. As text it is ISO 8601 with a zone, or a day, which begins in UTC. */
  readonly until?: Date | string | undefined;
}

export interface SyncAllOptions
  extends Omit<
    SyncOptions,
    'groupType' | 'lowercase' | 'accept' | 'ifVersion' | 'staleAfter' | 'owner' | 'description'
  > {
  /** Is given each cohort's result as it comes. */
  readonly onResult?: ((result: Result) => void) | undefined;
}

export interface ApplyOptions extends CallOptions, Pick<SyncOptions, 'groupType' | 'lowercase'> {}

export interface EraseOptions extends CallOptions, Pick<SyncOptions, 'lowercase'> {
  /**
   * What the ids identify.
   * @default 'User'
   */
  readonly groupType?: string | undefined;
  /** For `erase`: puts the ids on the list even if no cohort has this group type. */
  readonly force?: boolean | undefined;
  /** Is awaited once the ids have been read, with their number. If it throws, nothing is changed. */
  readonly confirm?: ((count: number) => Promise<void>) | undefined;
}
