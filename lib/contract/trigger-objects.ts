// A *trigger object* is the S3 object whose arrival refreshes a cohort. The documented option calls it `marker`.
// This is what an EventBridge rule sends to the function that matches S3 events to cohorts.
import * as z from 'zod';

export const triggerObjectEventSchema = z.object({
  stateMachineArn: z.string(),
  detail: z.object({ bucket: z.object({ name: z.string() }), object: z.object({ key: z.string() }) }),
  /** Each cohort with its trigger object, as `bucket/key`. Both are percent-encoded. */
  markers: z.array(z.tuple([z.string(), z.string()])),
});
export type TriggerObjectEvent = z.infer<typeof triggerObjectEventSchema>;

/** A key as it is, and as S3's notifications encode it. AWS does not say which of them EventBridge gets. */
export function spellingsOf(key: string): string[] {
  const encoded = new URLSearchParams({ '': key }).toString().slice(1).replaceAll('%2F', '/');
  return [...new Set([key, encoded])];
}

/** The cohorts whose trigger object is the event's object. */
export function cohortsTriggeredBy({ detail, markers }: TriggerObjectEvent): string[] {
  const path = `${detail.bucket.name}/${detail.object.key}`;
  return markers
    .filter(([, object]) => spellingsOf(decodeURIComponent(object)).some((pattern) => fits(path, pattern)))
    .map(([cohort]) => decodeURIComponent(cohort));
}

function fits(path: string, pattern: string): boolean {
  const literals = pattern.split('*').map((text) => text.replace(/[\\^$.+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`^${literals.join('.*')}$`, 's').test(path);
}
