import { Quotation, type Wording, withContent } from './wording.js';

/**
 * Every failure that the product expects. The name is what Step Functions matches in a Retry and
 * what the AWS console shows; the message names the cause and says what to do.
 */
export type ErrorName =
  /** An option, a setting or an execution's input is wrong. */
  | 'InvalidRequest'
  /** The source is missing, or access to it is denied. */
  | 'SourceUnreadable'
  /** The source's content is broken or ambiguous. */
  | 'SourceInvalid'
  /** The source is past a limit. */
  | 'SourceTooLarge'
  /** The source was written longer ago than its `maxSourceAge`. */
  | 'SourceTooOld'
  /** The source may be readable in a moment. */
  | 'SourceUnavailable'
  /** Redis may answer in a moment: a failover, a migration, a lost connection. */
  | 'RedisUnavailable'
  /** Redis will keep refusing: credentials, permissions, an unsupported server. */
  | 'RedisRefused'
  | 'RedisOutOfMemory'
  /** The stored format is newer than this release. */
  | 'FormatTooNew'
  /** What is stored is not what was written. */
  | 'DataDamaged'
  /** The request makes no sense for the cohort as it stands. */
  | 'WrongState'
  /** A look-up has no answer: the cohort is unknown, not yet loaded or lost, or the prefix or group type is wrong. */
  | 'CannotTell'
  /** The changes since the version or time that was asked for are no longer all kept. */
  | 'HistoryTooShort'
  /** A cohort's inbox has no room until what waits there has been applied. */
  | 'InboxFull'
  /** A group type's ids are hashed, and the key is missing, unreadable or another. */
  | 'WrongHashKey'
  /** The change took effect in Redis, and the vault does not have it yet. */
  | 'NotKept'
  /** The vault cannot be read or written. */
  | 'VaultUnavailable'
  /** The brake stopped a version. */
  | 'VersionHeld'
  /** AWS refused the command's call, or ended an execution for a reason of its own. */
  | 'DeploymentFailed'
  /** The invocation ran out of time or was told to stop. */
  | 'Interrupted';

export const PASSING_ERRORS: readonly ErrorName[] = ['SourceUnavailable', 'RedisUnavailable', 'Interrupted'];

/** Its message and its cause are logged and stored, so neither may quote a source's content: see `excerpt`. */
export class CohortSyncError extends Error {
  override readonly name: ErrorName;
  readonly #wording: Wording;

  constructor(name: ErrorName, message: Wording, options?: ErrorOptions) {
    super(String(message), options);
    this.name = name;
    this.#wording = message;
  }

  /** The message with the content that it quotes, which may be members' ids. Never log or store it. */
  messageForTerminal(): string {
    return withContent(this.#wording);
  }
}

export function isError(error: unknown, ...names: readonly ErrorName[]): error is CohortSyncError {
  return error instanceof CohortSyncError && names.includes(error.name);
}

export function toError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

/** Users' text as it appears in a message: delimited, and with control characters escaped. */
export function quoted(text: string): string {
  return JSON.stringify(text).replace(/\p{Cc}/gu, escapeCharacter);
}

export function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** A source's content, cut to fit on a line, for a `quoting` template. Logs get `standIn` in its place. */
export function excerpt(content: string, standIn: string = '[not logged]'): Quotation {
  const shown = quoted(content.length > 60 ? `${content.slice(0, 60)}…` : content).replace(
    /\p{Cf}/gu,
    (invisible) => `<U+${invisible.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}>`,
  );
  return new Quotation(shown, standIn);
}
