import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { awsOnlyFieldsOf } from '../../config/schema.js';
import { every } from '../../consumers/timing.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { clearRejectedConfig, noteRejectedConfig } from '../../store/rejected-config.js';
import { type Store, type StoreLocation, withStore } from '../../store/store.js';
import type { LocalConfig } from '../client/local-config.js';
import type { RunnerLog } from './duty.js';

const LOOK_MS = 500;
const NOTE_KEPT_MS = 30_000;
const NOTE_RENEWAL_MS = 5000;
const NOTE_TIMEOUT_MS = 2000;
const FIXED_FIELDS = ['prefix', 'vault', 'amplitude', 'idSchemes', 'listener'] as const;

/**
 * Calls `onEdit` at the start, and whenever the file has changed and then lain still. It reads the file each time,
 * because a file system's events miss a file that is replaced, or mounted as Kubernetes does.
 */
export function watchFile(path: string, signal: AbortSignal, onEdit: () => void): Promise<void> {
  let seen: string | undefined;
  let taken: string | undefined;
  return every(LOOK_MS, signal, async () => {
    const text = await readFile(path, 'latin1').catch(() => '');
    if (text === seen && text !== taken) {
      taken = text;
      onEdit();
    }
    seen = text;
  });
}

/** For others to read, so it leaves out what JSON's parser quotes of the file: a command may hold a password. */
export function describeRejection({ message }: Error): string {
  const cause = message.replace(/ as JSON: .*/s, ' as JSON.');
  return `The run on ${hostname()} has rejected an edit, and keeps its last good config. ${cause}`;
}

/** Until the signal, keeps a note in Redis for as long as there is a rejection. */
export async function publishRejection(
  location: StoreLocation,
  signal: AbortSignal,
  rejection: () => string | undefined,
): Promise<void> {
  let published: { note: string; at: number } | undefined;
  const publish = async (note: string | undefined): Promise<void> => {
    const isCurrent =
      note === published?.note && (!published || performance.now() - published.at < NOTE_RENEWAL_MS);
    if (isCurrent) return;
    const write = async (store: Store): Promise<void> => {
      await (note ? noteRejectedConfig(store, note, NOTE_KEPT_MS) : clearRejectedConfig(store));
      published = note ? { note, at: performance.now() } : undefined;
    };
    // The scheduler says that Redis is away, and the next look tries again.
    await withStore(location, write, AbortSignal.timeout(NOTE_TIMEOUT_MS)).catch(() => {});
  };
  await every(LOOK_MS, signal, () => publish(rejection()));
  await publish(undefined);
}

export function requireNoRestart(before: LocalConfig, after: LocalConfig): void {
  const changed = FIXED_FIELDS.find(
    (field) => JSON.stringify(before[field]) !== JSON.stringify(after[field]),
  );
  if (changed) throw new CohortSyncError('InvalidRequest', `A change of ${changed} needs a restart.`);
}

/** What a person might expect to happen, and will not. Each is said once. */
export function noteOmissions(before: LocalConfig | undefined, after: LocalConfig, log: RunnerLog): void {
  const named = before ? awsOnlyFieldsOf(before) : [];
  const ignored = awsOnlyFieldsOf(after).filter((field) => !named.includes(field));
  if (ignored.length > 0)
    log.warn(`These fields apply only on AWS, and do nothing here: ${ignored.join(', ')}.`);
  for (const cohort of before?.listed.keys() ?? []) {
    if (!after.listed.has(cohort))
      log.warn(
        `Cohort ${quoted(cohort)} has left the config. Its members stay in Redis until you delete it.`,
      );
  }
}
