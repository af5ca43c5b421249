import { CohortSyncError } from '../contract/errors.js';
import type { QuotedLine } from '../contract/notes.js';
import type { LeaseProgress } from '../core/record.js';
import type { WorkContext } from '../feature/work.js';
import type { IndexHost } from './index-host.js';

/** The work of one phase is the sum of its parts: each partition reports its own. */
export interface ProgressReport extends LeaseProgress {
  readonly part?: number | undefined;
  /** Present when the part begins or ceases to give way to a busy server. */
  readonly backingOff?: boolean;
  /** In the phase `queued`: what the request waits for, and until when. */
  readonly waitingFor?: string;
}

/** What one invocation of a step works with. */
export interface StepContext extends WorkContext {
  readonly indexHost: IndexHost;
  readonly report: (progress: ProgressReport) => void;
  /** Shows a source's line to the person who runs the command. A deployment has none. */
  readonly quote?: ((quoted: QuotedLine) => void) | undefined;
  /** A result may have sample ids, as nothing keeps it. */
  readonly showsIds?: boolean | undefined;
}

/** Why an invocation's signal aborts at its deadline. */
export class OutOfTime extends CohortSyncError {
  constructor() {
    super('Interrupted', 'A step ran out of time. Check how fast its source and Redis answer.');
  }
}

/** The deadline came while a source was being read. Unlike `OutOfTime`, it is not retried. */
export class TooSlowToRead extends CohortSyncError {
  constructor() {
    super(
      'SourceTooLarge',
      'The source could not be read in the 15 minutes that one worker has. Export only the id column, to a folder in S3, in parts of at most 256 MB: several workers then share them.',
    );
  }
}
