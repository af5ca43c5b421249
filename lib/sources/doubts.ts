// What one value says of itself: that it stands for no id, or that it may be something other than an id.

/** As languages print them. Among ids that are words, one of these could be somebody's name. */
const MISSING_WORDS = ['None', 'NaN', 'nan', 'NaT', 'nil', 'NA', 'N/A', 'n/a', 'undefined'];
/** A spreadsheet's error value in any language, or a word for nothing in brackets. */
const MISSING_MARK =
  /^#(N\/[A-Z]|NV|[¡¿]?[\p{Lu}/0]+[!?])$|^Err:\d{3}$|^[(<[](null|NULL|[Nn]one|nil|NA|[Bb]lank|empty|not set)[)>\]]$/u;
const CLOSING_WORDS = ['total', 'totals', 'total:', 'grand total', 'end', 'eof'];
const CLOSING = /^(([Gg]rand |GRAND )?([Tt]otals?|TOTALS?):?|END|EOF)$/;

/** Values that matter here, although they are made of nothing but what ordinary ids have. */
export const TELLING_WORDS: readonly string[] = [...MISSING_WORDS, ...CLOSING_WORDS, 'Err:500'];

/** Each is worded to follow the value. */
const DOUBTS: readonly (readonly [RegExp, string])[] = [
  [
    /^-?(\d+[.,]0+|\d{1,3}([, \u00a0\u202f]\d{3})+(\.0+)?)$/u,
    'is a whole number written as a decimal, or with separators. Export the column as integers or text',
  ],
  // Emoji and Persian need the joiners.
  [
    /(?![\u200c\u200d])\p{Cf}|[\ufffd\u00a0]|^[\u200c\u200d]|[\u200c\u200d]$/u,
    'has an invisible or damaged character. Remove it',
  ],
  [
    /^['‘“`]|^(\w*[([{]|[bu])?['"].*['"][,;)\]}]*$/u,
    'has quotes around it, or an apostrophe in front. Write the bare id',
  ],
  [
    /<.+>|^mailto:|^[[{(].*[, ].*[\]})]$|^=?[\w.]+\(.*\)$/u,
    'is more than an id: markup, a name with an address, a list or a row count. Write one id a line',
  ],
  [
    /^[-=_*.?#`^/\\•\u2500-\u257f]+( |$)|^\d+[.)] /u,
    'is a comment, a rule or a placeholder, or has a bullet in front. Write one id a line',
  ],
];
const ANY_DOUBT = new RegExp(DOUBTS.map(([{ source }]) => source).join('|'), 'u');

/** Why a value is doubtful, whatever the ids around it look like. */
export function doubtOf(text: string): string | undefined {
  return ANY_DOUBT.test(text) ? DOUBTS.find(([test]) => test.test(text))?.[1] : undefined;
}

export function isMissingWord(text: string): boolean {
  return MISSING_WORDS.includes(text);
}

export function isMissing(text: string): boolean {
  return isMissingWord(text) || MISSING_MARK.test(text);
}

export function isClosing(text: string): boolean {
  return CLOSING.test(text);
}

/** `ERROR: timeout`, or columns that are lined up with spaces. */
export function isLabelled(text: string): boolean {
  return /\S(:| =| ) +\S/.test(text);
}

/** More than a name would be: three words, or a word beside a number. */
export function isSentence(text: string): boolean {
  return /\S .* \S|\d\S* \S|\S \S*\d/.test(text);
}

/** Codes, numbers and addresses, which one quick test clears. */
const USUAL = /^(?=.*[\d@])[a-z\d]([\w-]*|[\w.+-]*@[\w.-]+)$/i;

/** Whether some file could be refused for this value, or could read it as no id. */
export function mayBeDoubted(text: string): boolean {
  if (USUAL.test(text)) return false;
  return (
    text !== text.trim() ||
    doubtOf(text) !== undefined ||
    [isMissing, isClosing, isLabelled, isSentence].some((test) => test(text))
  );
}

/** Not a random id that happens to lack digits, which gives itself away by its capitals or by being hexadecimal. */
export function isWords(text: string): boolean {
  return (
    /^[\p{L}_$][\p{L}_ ()/#:-]*$/u.test(text) &&
    !/^(null|[a-f]{6,})$/i.test(text) &&
    (text.length < 12 || !/\p{Lu}{2}\p{Ll}/u.test(text))
  );
}

/** What could be somebody's id, but hardly the first in a file: a usual heading, or one that a tool has made up. */
export function mayHeadColumn(text: string, next: string = ''): boolean {
  // What pandas and R call a column that has no name.
  if (text === '0' || text === 'V1') return next.length > text.length + 1;
  return /^((user|screen)?[_ ]?name|user|login|handle|account|customer|member|domain|e-?mail|key|value)s?$|^((col|column|field)[_ ]?\d|_c(ol)?\d|f\d_|\?column\?)$/i.test(
    text,
  );
}

/** Some databases write the columns' types in a second header. */
export function isTypeName(text: string): boolean {
  return /^(String|U?Int\d+|UUID|varchar|bigint)$/.test(text);
}
