// A list of executions gives only their names, so each name says which cohort it is for.
import { createHash, randomBytes } from 'node:crypto';
import { type Request, requestSchema } from './request.js';

/** A name has 80 characters, which must also hold an action and a UUID. */
const LONGEST_LABEL = 32;
const HASH_LENGTH = 8;
const ACTIONS = requestSchema.shape.action.unwrap().options;
const OUR_FORM = new RegExp(`-(${ACTIONS.join('|')})-`);

/** A start that is repeated with the same `id` is still one execution. */
export function executionName(
  { cohort, action = 'sync' }: Request,
  id: string = randomBytes(6).toString('hex'),
): string {
  return `${labelOf(cohort)}-${action}-${id}`;
}

/** Undefined if the name does not say, as when the AWS console or another state machine started the execution. */
export function isNamedAfter(cohort: string, name: string): boolean | undefined {
  if (!OUR_FORM.test(name)) return undefined;
  const label = labelOf(cohort);
  return ACTIONS.some((action) => name.startsWith(`${label}-${action}-`));
}

function labelOf(cohort: string): string {
  const plain = cohort.replace(/[^\w-]/g, '_');
  if (plain === cohort && cohort.length <= LONGEST_LABEL) return cohort;
  const hash = createHash('sha256').update(cohort).digest('hex').slice(0, HASH_LENGTH);
  return `${plain.slice(0, LONGEST_LABEL - HASH_LENGTH - 1)}_${hash}`;
}
