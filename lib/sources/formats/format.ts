import type { Source } from '../../contract/source.js';
import type { Wording } from '../../contract/wording.js';

export type ReadOptions = Pick<
  Source,
  'format' | 'column' | 'sheet' | 'header' | 'delimiter' | 'encoding' | 'idPattern'
> & {
  readonly location?: string;
};

/** What reading a file showed, beyond its ids. */
export interface FileFindings {
  /** Where the ids were, to follow "has ". The parts of one export agree on it. Absent if there were none. */
  readonly whereIdsAre?: Wording | undefined;
  /** The heading of a file of one column, worded like `whereIdsAre`. The parts that have one agree on it. */
  readonly heading?: Wording | undefined;
  /** Lines up to and including the header. */
  readonly headerLines?: number;
  /** The other fields of Amplitude's cohort JSON. */
  readonly declared?: Declared;
}

export interface Declared {
  readonly cohortId?: string | undefined;
  readonly groupType?: string | undefined;
  readonly lastModified?: number | undefined;
  readonly size?: number | undefined;
}

export const BARE_IDS = 'a list of ids';
