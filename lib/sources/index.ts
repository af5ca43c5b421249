import { CohortSyncError } from '../contract/errors.js';
import { locationKindOf, type Source } from '../contract/source.js';
import { requireRecent } from './age.js';
import { readAmplitude } from './places/amplitude.js';
import { readCommand } from './places/command.js';
import { readHttps } from './places/https.js';
import { readOfferedIds } from './places/ids.js';
import { readLocal, readStdin } from './places/local.js';
import type { ReadContext, Reading } from './reading.js';

/** Streams a source's ids into `context.sink`. After a failure, what the sink was given is worthless. */
export async function readSource(source: Source, context: ReadContext): Promise<Reading> {
  try {
    const reading = await readLocation(source, context);
    requireRecent(source, describeSource(source), reading.written);
    return reading;
  } catch (error) {
    // An abort surfaces as a broken read, which it is not.
    context.signal.throwIfAborted();
    throw error;
  }
}

async function readLocation(source: Source, context: ReadContext): Promise<Reading> {
  switch (locationKindOf(source.location)) {
    case 'stdin':
      return readStdin(source, context);
    case 'local':
      return readLocal(source, context);
    case 'command':
      return readCommand(source, context);
    case 'ids':
      return readOfferedIds(source, context);
    case 's3':
      return (await import('./places/s3.js')).readS3(source, context);
    case 'https':
      return readHttps(source, context);
    case 'amplitude':
      return readAmplitude(source, context);
    case undefined:
      throw new CohortSyncError('InvalidRequest', 'The source is a URL of an unknown kind.');
  }
}

/** The source as it may be shown or logged. */
export function describeSource({ location, querySecret }: Source): string {
  if (location === '-') return 'standard input';
  return querySecret ? `${location}?…` : location;
}
