// Why a line is skipped or odd, in words that follow its place.
export const SKIP_CAUSES = {
  header: 'the header',
  delimiter: "Excel's sep= line",
  totals: 'a row of totals',
  title: 'taken for a title above the header. If it is a member, pass --no-header',
  'guessed-header': 'taken for a header. Pass --header if it is one, or --no-header if it is a member',
} as const;
export type SkipCause = keyof typeof SKIP_CAUSES;

/** The skips that could have cost a member. */
export const GUESSED_SKIPS: readonly string[] = ['title', 'guessed-header'] satisfies SkipCause[];

export const ODD_CAUSES = {
  doubtful: 'a value that a table would be refused for, or that may stand for a missing id',
  shape: 'not shaped like the other ids',
  hashed:
    'shaped like hashes, and hashed again. If they are stored ids, put the heading that export prints above them',
  'mixed-case':
    'an email address with capitals, which a look-up in lower case will miss. Load the group type with --lowercase',
} as const;
export type OddCause = keyof typeof ODD_CAUSES;
