// Long texts, such as manifests, are most of a record and seldom change. So each has a field of its own, which is
// named after its hash and written once. The record's JSON has that name in its place.

import { createHash } from 'node:crypto';

const LONGEST_INLINE = 256;
/** No name that a user gives has a control character. */
const REFERENCE = '\0';

/** As JSON has it. No string can hold this, as a string's own quotes are escaped. */
const REFERENCES = /\{"\\u0000":"([^"]+)"\}/g;

/** The values of a hash's fields. Undefined stands for one that is absent. */
export type TextFields = Readonly<Record<string, string | undefined>>;

/** Gives JSON, and puts the fields that it refers to in `texts`. */
export function stringifyApart(document: object, texts: Record<string, string>): string {
  return JSON.stringify(document, (_, value: unknown) => {
    if (typeof value !== 'string' || value.length <= LONGEST_INLINE) return value;
    const name = `text:${createHash('sha256').update(value).digest('hex').slice(0, 24)}`;
    texts[name] = value;
    return { [REFERENCE]: name };
  });
}

export function parseApart(json: string, fields: TextFields): object {
  // A reviver would be called for every value, and a refresh reads its record hundreds of times.
  const whole = json.replace(REFERENCES, (_, name: string) => {
    if (fields[name] === undefined) throw new Error(`The field ${name} is missing.`);
    return JSON.stringify(fields[name]);
  });
  return JSON.parse(whole);
}

/** The fields that a record's `texts` lists. */
export function textNames({ texts }: TextFields): string[] {
  return texts?.split(' ') ?? [];
}
