import * as z from 'zod';
import { spanSchema } from './spans.js';

export const FORMATS = ['lines', 'csv', 'json', 'parquet'] as const;
export const DELIMITERS = { comma: ',', semicolon: ';', tab: '\t', pipe: '|', '0x01': '\x01' } as const;
export const AMPLITUDE_REGIONS = ['us', 'eu'] as const;

/** A command's default for `sourceTimeout`. Many a query prints nothing until it has ended. */
export const COMMAND_TIMEOUT_SECONDS = 600;
/** In seconds. `settle` is for S3, and the next two are for local files. */
export const SOURCE_DEFAULTS = {
  settle: 30,
  manualSettle: 2,
  automaticSettle: 10,
  maxPartGap: 600,
  sourceTimeout: 30,
} as const;

/** Only the process that holds a command or a list of ids can read it, under a random name. */
const SCHEMES = ['s3', 'https', 'amplitude', 'command', 'ids'] as const;

export type LocationKind = 'stdin' | 'local' | (typeof SCHEMES)[number];

/** Undefined for a URL of a kind that cannot be read. */
export function locationKindOf(location: string): LocationKind | undefined {
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(location)?.[1]?.toLowerCase();
  if (scheme === undefined) return location === '-' ? 'stdin' : 'local';
  if (scheme === 'http') return 'https';
  return SCHEMES.find((known) => known === scheme);
}

/** Whether nobody on the way can read a request or change its answer. */
export function isProtected({ protocol, hostname }: URL): boolean {
  return (
    protocol === 'https:' || (protocol === 'http:' && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname))
  );
}

function urlProblem(text: string): string | undefined {
  if (!URL.canParse(text)) return 'is not a valid URL';
  const url = new URL(text);
  if (!isProtected(url)) return 'must start with https://, unless it is on this machine';
  if (url.username || url.password) return 'must not hold a user or a password: name a secret instead';
  return url.search
    ? 'must not hold a query, which may be a signature: name a query secret instead'
    : undefined;
}

function locationProblem(location: string): string | undefined {
  switch (locationKindOf(location)) {
    case undefined:
      return 'must be a path, -, or a URL that starts with s3://, https:// or amplitude://';
    case 'https':
      return urlProblem(location);
    case 's3':
      return /^s3:\/\/[\w.-]+(\/|$)/i.test(location) ? undefined : 'must look like s3://bucket/key';
    case 'amplitude':
      return /^amplitude:\/\/[\w-]+$/i.test(location) ? undefined : 'must look like amplitude://<cohort id>';
    case 'command':
      return /^command:\/\/[\da-f]{32}$/.test(location)
        ? undefined
        : 'cannot name a command: use sync --exec';
    case 'ids':
      return /^ids:\/\/[\da-f]{32}$/.test(location) ? undefined : 'cannot name ids: give them to the client';
    default:
      return location === '' ? 'is empty' : undefined;
  }
}

export function encodingProblem(label: string): string | undefined {
  try {
    new TextDecoder(label);
    return undefined;
  } catch {
    return 'is not a known encoding: try utf-8, utf-16le or windows-1252';
  }
}

function patternProblem(pattern: string): string | undefined {
  if (pattern === '' || pattern.length > 1000) return 'must have from 1 to 1,000 characters';
  try {
    new RegExp(pattern, 'u');
    return undefined;
  } catch (error) {
    return `is not a regular expression (${String(error).split(': ').at(-1)})`;
  }
}

function secretProblem(reference: string): string | undefined {
  if (!/^(env:\w+|secretsmanager:[\w/+=.@:-]+)$/.test(reference)) {
    return 'must be env:<variable> or secretsmanager:<name or ARN>, not the secret itself';
  }
  // Whoever may start an execution could otherwise have these sent to a server of their choice.
  return /^env:(AWS_|COHORT_SYNC_REDIS)/i.test(reference)
    ? "must not name AWS's or Redis's credentials"
    : undefined;
}

/** No message repeats the text, which may be a secret in the wrong place. */
function text(problemOf: (text: string) => string | undefined): z.ZodString {
  return z.string().superRefine((value, context) => {
    const message = problemOf(value);
    if (message) context.addIssue({ code: 'custom', message });
  });
}

export const secretReferenceSchema = text(secretProblem);

/** A source's secret is sent to its server. */
const sourceSecretSchema = secretReferenceSchema.refine(
  (reference) => !/^env:COHORT_SYNC_HASH_KEY$/i.test(reference),
  'must not name the key that ids are hashed with',
);

function seconds(least: number, most: number): z.ZodNumber {
  const error = `must be a number of seconds from ${least} to ${most}`;
  return z.number({ error }).min(least, { error }).max(most, { error });
}

/** Where a cohort's members come from, and how to read them. Part of an execution's input: no secrets. */
export const sourceSchema = z.strictObject({
  location: text(locationProblem),

  format: z.enum(FORMATS).optional(),
  /** A name, or a number from 1. */
  column: text((column) =>
    /^0*$/.test(column) ? 'must be a name, or a number from 1' : undefined,
  ).optional(),
  /** A workbook's sheet: a name, or a number from 1. */
  sheet: text((sheet) => (sheet === '' ? 'must be a name, or a number from 1' : undefined)).optional(),
  header: z.boolean().optional(),
  delimiter: z.enum(Object.keys(DELIMITERS) as (keyof typeof DELIMITERS)[]).optional(),
  encoding: text(encodingProblem).optional(),
  /** A regular expression that the whole of every id must match. */
  idPattern: text(patternProblem).optional(),

  /** Read only the newest dated folder. False reads them all; absent, several are refused. */
  newestFolder: z.boolean().optional(),
  /** A folder's files are the whole of one export, whatever their names. */
  oneExport: z.boolean().optional(),
  /** Whether an export is complete only with `_SUCCESS`. Absent, that is told by the parts' names. */
  successMarker: z.boolean().optional(),
  /** How long an export with no mark of completion must have lain unchanged. */
  settle: seconds(0, 600).optional(),
  /** A longer pause between the writing of numbered parts means that some are an older export's. */
  maxPartGap: seconds(1, 31_536_000).optional(),

  /** A source that was written longer ago fails the refresh: seconds, or text such as `2 days`. */
  maxSourceAge: spanSchema.optional(),

  /** How long a server or a command may stay silent. */
  sourceTimeout: seconds(0.1, 43_200).optional(),
  /** Names the Authorization header of an HTTPS source, or Amplitude's keys. */
  secret: sourceSecretSchema.optional(),
  /** Names the query of an HTTPS source. */
  querySecret: sourceSecretSchema.optional(),
  amplitudeRegion: z.enum(AMPLITUDE_REGIONS).optional(),
  amplitudeUrl: text(urlProblem).optional(),
});
export type Source = z.infer<typeof sourceSchema>;

/** What a source says about its own content, kept with the version so that a download can be skipped. */
export const originSchema = z.object({
  /** Tells this source, read with these options, from any other. Holds no secret. */
  source: z.string(),
  /** Changes whenever the content does, like an ETag. */
  tag: z.string().optional(),
  /** Rises with each upstream version. A version below the last one seen is ignored. */
  sequence: z.number().optional(),
});
export type Origin = z.infer<typeof originSchema>;

export function locationOf({ source }: Origin): string {
  return source.replace(/#[\w-]+$/, '');
}

/** For people to read. */
export function describeLocation(location: string): string {
  const kind = locationKindOf(location);
  return kind === 'stdin' ? 'standard input' : kind === 'command' ? "a command's output" : location;
}
