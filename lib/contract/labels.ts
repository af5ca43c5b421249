// What people write for other people: whose a cohort is, and who changes it and why.

import * as z from 'zod';

export function lineSchema(longest: number): z.ZodString {
  return z
    .string()
    .max(longest, `must be at most ${longest} characters`)
    .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must not contain control characters');
}

/** An empty text removes an earlier one. */
export const labelsSchema = z.object({
  owner: lineSchema(100).optional().describe('Whom to ask about the cohort, such as a team.'),
  description: lineSchema(300).optional().describe('What the cohort is for.'),
});
export type Labels = z.infer<typeof labelsSchema>;

/** `by` is as the caller says. It is a record for colleagues, and no proof. */
export const attributionSchema = z.object({
  by: lineSchema(300).optional(),
  reason: lineSchema(500).optional(),
});
export type Attribution = z.infer<typeof attributionSchema>;
