// From each kind of request body to a push. Only ids are kept, and no error quotes a body.
import * as z from 'zod';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { cohortIdSchema, memberIdSchema } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import { PUSH_LIMITS, type Push, type WebhookOptions } from '../schema.js';
import { BodyRefused } from './uploads.js';

/** A few members may be anonymous. If this many all lack an id, the field's name is wrong. */
const SURELY_SOME_IDS = 100;
/** As seconds this is the year 5138, and as milliseconds 1973. */
const LEAST_MILLISECONDS = 1e11;
const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Past the safe range, a JSON number has lost digits. */
const text = z.union([z.string(), z.int().transform(String)], { error: 'must be a string' });
const whole = z.union(
  [
    z.int().min(0),
    z
      .string()
      .regex(/^\d{1,15}$/)
      .transform(Number),
  ],
  {
    error: 'must be a whole number',
  },
);
const epochTime = whole.transform((time) => (time < LEAST_MILLISECONDS ? time * 1000 : time));
const idSchema = text.pipe(memberIdSchema);
/** Nearly every id is like this, and checking it is many times cheaper than the schema. */
const PLAIN_ID = /^[ -~]{1,1024}$/;
const list = z.custom<unknown[]>(Array.isArray, 'must be an array');

const plainSchema = z.strictObject(
  {
    add: list.default([]),
    remove: list.default([]),
    time: z
      .union([z.iso.datetime({ offset: true }).transform(Date.parse), epochTime], {
        error: 'must be in ISO 8601, or in seconds or milliseconds since 1970',
      })
      .optional(),
  },
  // The usual message names the field, which may be an id.
  { error: 'must be an object with no other fields than add, remove and time' },
);

const amplitudeSchema = z.object({
  cohort_id: text,
  in_cohort: z.boolean(),
  computed_time: epochTime.nullish(),
  message_id: text.nullish(),
  users: list,
});

const mixpanelSchema = z.object({
  action: z.enum(['members', 'add_members', 'remove_members']),
  parameters: z.object({
    mixpanel_cohort_id: text,
    mixpanel_session_id: text.nullish(),
    page_info: z.object({ total_pages: whole, page_count: whole }).nullish(),
    members: list.nullish(),
  }),
});

export function parseBody(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message quotes the body.
    throw new CohortSyncError('InvalidRequest', 'The body is not JSON.');
  }
}

/** A vendor's user cannot make it quote its ids, so a whole number that would lose digits is read as a string. */
export function parseVendorBody(json: string): unknown {
  // This comes first, because the pattern is quick only on valid JSON.
  const body = parseBody(json);
  if (!/:\s*-?\d{16}/.test(json)) return body;
  const keepDigits = (token: string): string =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  return parseBody(json.replace(JSON_STRING_OR_NUMBER, keepDigits));
}

export function fromPlain(cohort: string, body: unknown, key: string | undefined): Push {
  const given = parseInput(plainSchema, body, 'The body');
  requireFew(given.add.length + given.remove.length);
  const [add, remove] = [idsIn(given, 'add'), idsIn(given, 'remove')];
  const removed = new Set(remove);
  const both = add.findIndex((id) => removed.has(id));
  if (both >= 0) throw invalid(`add.${both} is also in remove`);
  return {
    cohort: parseInput(cohortIdSchema, cohort, 'The cohort id'),
    add,
    remove,
    sentAt: given.time,
    key: key && `plain ${key}`,
  };
}

export function fromAmplitude(body: unknown, options: WebhookOptions): Push {
  const { cohort_id, in_cohort, computed_time, message_id, users } = parseInput(
    amplitudeSchema,
    body,
    'The body',
  );
  const ids = idsOf(users, 'user_id', 1);
  return {
    cohort: nameOf(cohort_id, options),
    add: in_cohort ? ids : [],
    remove: in_cohort ? [] : ids,
    key: message_id ? `amplitude ${message_id}` : undefined,
    sentAt: computed_time ?? undefined,
    skipped: users.length - ids.length,
  };
}

export function fromMixpanel(body: unknown, options: WebhookOptions): Push {
  const { action, parameters } = parseInput(mixpanelSchema, body, 'The body');
  const { mixpanel_cohort_id, mixpanel_session_id: session, page_info } = parameters;
  const members = parameters.members ?? [];
  const { mixpanelId = 'mixpanel_distinct_id' } = options;
  const isList = action === 'members';
  if (isList && !(session && page_info))
    throw invalid('a page of members needs mixpanel_session_id and page_info');
  // An empty export may say that it has no pages.
  const [number, total] = [page_info?.page_count ?? 1, page_info?.total_pages || 1];
  if ((number === 0 && total > 1) || number > total || total > PUSH_LIMITS.pages)
    throw invalid(
      `its pages must be numbered from 1 to total_pages, which is at most ${formatCount(PUSH_LIMITS.pages)}`,
    );

  // A whole list with no id at all would empty the cohort.
  const ids = idsOf(members, mixpanelId, isList && total === 1 ? 1 : SURELY_SOME_IDS);
  const keyOf = (kind: string): string => `mixpanel ${kind} ${session}`;
  const sibling = action === 'add_members' ? 'remove_members' : 'add_members';
  return {
    cohort: nameOf(mixpanel_cohort_id, options),
    add: action === 'remove_members' ? [] : ids,
    remove: action === 'remove_members' ? ids : [],
    isList,
    skipped: members.length - ids.length,
    // Without a session, nothing says which pages belong together.
    ...(session && {
      key: keyOf(action),
      page: { number: number || 1, total },
      siblingKey: isList || total === 1 ? undefined : keyOf(sibling),
    }),
  };
}

function idsIn(body: z.output<typeof plainSchema>, field: 'add' | 'remove'): string[] {
  return body[field].map((id, at) => plainId(id) ?? parseInput(idSchema, id, `The id at ${field}.${at}`));
}

/** Leaves out members with no usable id. It throws if none has one, and there are `suspicious` of them or more. */
function idsOf(members: readonly unknown[], field: string, suspicious: number): string[] {
  requireFew(members.length);
  const given = members.map((member): unknown => Object(member)[field]);
  const inexact = given.findIndex((id) => typeof id === 'number' && !Number.isSafeInteger(id));
  if (inexact >= 0)
    throw invalid(`the id of member ${inexact + 1} is a number with a fraction or an exponent`);
  const ids = given.map((id) => plainId(id) ?? idSchema.safeParse(id).data).filter((id) => id !== undefined);
  if (ids.length > 0 || members.length < suspicious) return ids;
  throw invalid(`none of its members has a usable id in the field ${quoted(field)}`);
}

function plainId(id: unknown): string | undefined {
  return typeof id === 'string' && PLAIN_ID.test(id) ? id : undefined;
}

function nameOf(vendorId: string, { cohorts = {} }: WebhookOptions): string {
  return Object.hasOwn(cohorts, vendorId)
    ? cohorts[vendorId]!
    : parseInput(cohortIdSchema, vendorId, 'The cohort id');
}

function requireFew(count: number): void {
  if (count > PUSH_LIMITS.idsARequest)
    throw new BodyRefused(413, `A request takes at most ${formatCount(PUSH_LIMITS.idsARequest)} ids.`);
}

function invalid(problem: string): CohortSyncError {
  return new CohortSyncError('InvalidRequest', `The body is not valid: ${problem}.`);
}
