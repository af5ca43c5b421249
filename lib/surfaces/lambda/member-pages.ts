import { CohortSyncError, isError, quoted } from '../../contract/errors.js';
import { readChangePage } from '../../history/change-pages.js';
import type { Store } from '../../store/store.js';
import type { MemberPage } from './schema.js';

/** Distinct ids of the version that was live at the first page. */
export async function readMemberPage(store: Store, cohort: string, page?: string): Promise<MemberPage> {
  try {
    const { joined, next } = await readChangePage(store, { cohort, since: 0, page });
    return { ids: joined, next };
  } catch (cause) {
    if (!isError(cause, 'HistoryTooShort')) throw cause;
    const problem = 'no longer has the version that was being exported, so the output is incomplete';
    throw new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} ${problem}. Export it again.`, {
      cause,
    });
  }
}
