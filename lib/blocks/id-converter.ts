import { createHmac } from 'node:crypto';
import { type IdScheme, missingKey, NO_SCHEME, wrongKey } from '../contract/id-scheme.js';

const HASH_DIGITS = 32;
const HASH = new RegExp(`^[0-9a-f]{${HASH_DIGITS}}$`);
const KEY_CHECK_DIGITS = 16;
/** No id has a control character, so no id's hash starts with a key check. */
const KEY_CHECK_TEXT = '\0key check';

export function isHash(id: string): boolean {
  return HASH.test(id);
}

export function keyCheckOf(key: string): string {
  return hmac(bytesOf(key), KEY_CHECK_TEXT).slice(0, KEY_CHECK_DIGITS);
}

/** Turns a person's id into the id that is stored. It exists only with the right key, and never shows it. */
export class IdConverter {
  static readonly NONE = new IdConverter('', NO_SCHEME);

  readonly groupType: string;
  readonly scheme: IdScheme;
  readonly #key: Buffer | undefined;
  #onHash: ((id: string) => void) | undefined;

  constructor(groupType: string, scheme: IdScheme, key?: string | false) {
    this.groupType = groupType;
    this.scheme = scheme;
    if (scheme.keyCheck === undefined) return;
    if (!key) throw missingKey(groupType);
    if (keyCheckOf(key) !== scheme.keyCheck) throw wrongKey(groupType, scheme.keyCheck, keyCheckOf(key));
    this.#key = bytesOf(key);
  }

  /** A copy that shows each id to `onHash` before it hashes it. */
  watched(onHash: (id: string) => void): IdConverter {
    const copy = new IdConverter(this.groupType, this.scheme, this.#key?.toString());
    copy.#onHash = onHash;
    return copy;
  }

  convert(id: string): string {
    return this.hash(this.normalise(id));
  }

  normalise(id: string): string {
    return this.scheme.lowercase ? id.trim().normalize('NFC').toLowerCase() : id;
  }

  hash(normalised: string): string {
    if (!this.#key) return normalised;
    this.#onHash?.(normalised);
    return hmac(this.#key, normalised).slice(0, HASH_DIGITS);
  }
}

/** A key that was read from a file or a secret often ends with a line break. */
function bytesOf(key: string): Buffer {
  return Buffer.from(key.trim());
}

function hmac(key: Buffer, text: string): string {
  return createHmac('sha256', key).update(text).digest('hex');
}
