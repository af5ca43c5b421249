// POST /v1/memberships

import { isUtf8 } from 'node:buffer';
import type { Context } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import prettyBytes from 'pretty-bytes';
import * as z from 'zod';
import { parseJson } from '../contract/execution.js';
import { formatCount } from '../contract/figures.js';
import { lookUpEach } from './look-up.js';
import { BULK_LIMITS, bulkQuerySchema } from './schema.js';

const { idsARequest, bodyBytes } = BULK_LIMITS;
const ANSWER_BYTES = 50_000_000;

const outlineSchema = z.looseObject({ ids: z.array(z.unknown()) });
const bodySchema = z.strictObject(bulkQuerySchema.omit({ hashedIn: true }).shape, {
  error: 'takes only ids and groupType',
});

export type CohortsOf = (groupType: string, id: string) => Promise<string[]>;

const limited = bodyLimit({
  maxSize: bodyBytes,
  onError: (c) => c.json({ error: `A body takes at most ${prettyBytes(bodyBytes)}.` }, 413),
});

export async function answerBulk(
  c: Context,
  cohortsOf: CohortsOf,
  maxBytes: number = ANSWER_BYTES,
): Promise<Response> {
  let bytes = new ArrayBuffer(0);
  const tooLarge = await limited(c, async () => {
    bytes = await c.req.arrayBuffer();
  });
  if (tooLarge) return tooLarge;

  const body = isUtf8(bytes) ? parseJson(outlineSchema, new TextDecoder().decode(bytes)) : undefined;
  if (!body)
    return c.json({ error: 'The body must be JSON in UTF-8, such as {"ids": ["ann", "bob"]}.' }, 400);
  if (body.ids.length > idsARequest)
    return c.json({ error: `A request takes at most ${formatCount(idsARequest)} ids.` }, 413);
  const { data, error } = bodySchema.safeParse(body);
  if (!data) {
    const { path, message } = error.issues[0]!;
    return c.json({ error: `The body is not valid: ${path.join('.') || 'it'}: ${message}` }, 400);
  }

  const ids = [...new Set(data.ids)];
  const answers = await lookUpEach(ids, (id) => cohortsOf(data.groupType, id), maxBytes);
  // Unlike an assignment, this makes an ordinary field of the id `__proto__`.
  const json = JSON.stringify(Object.fromEntries(answers.map((cohorts, at) => [ids[at], cohorts])));
  if (answers.length < ids.length || Buffer.byteLength(json) > maxBytes)
    return c.json(
      { error: `The answer would pass ${prettyBytes(maxBytes)}. Send fewer ids at a time.` },
      413,
    );
  return c.body(json, 200, { 'Content-Type': 'application/json' });
}
