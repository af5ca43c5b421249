// Long texts, such as manifests, are most of a record and seldom change. So each has a field of its own, which is
// named after its hash and written once. The record's JSON has that name in its place.

import { createHash } from 'node:crypto';

const LONGEST_INLINE = 256;
/** No name that a user gives has a control character. */
const REFERENCE = '\0';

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
  return JSON.parse(json, (_, value: Record<string, string> | null) => {
    const name = value?.[REFERENCE];
    if (name !== undefined && fields[name] === undefined) throw new Error(`The field ${name} is missing.`);
    return name === undefined ? value : fields[name];
  });
}

/** The fields that a record's `texts` lists. */
export function textNames({ texts }: TextFields): string[] {
  return texts?.split(' ') ?? [];
}
