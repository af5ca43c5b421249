// The vault as an input: after a loss, it has the cohort's content as a whole list that waits.

import { CohortSyncError, quoted } from '../contract/errors.js';
import type { VaultStatus } from '../contract/vault.js';
import { formulaOf } from '../core/content.js';
import { endReturn } from '../core/damage.js';
import type { CohortRecord } from '../core/record.js';
import { Replan } from '../core/replan.js';
import type { StatusAmendment } from '../feature/feature.js';
import type { Input } from '../feature/input.js';
import type { Lease } from '../feature/work.js';
import { PUSHES } from '../pushes/rules.js';
import type { IdSink, Reading } from '../sources/reading.js';
import { pourInto } from '../sources/reading.js';
import type { Store } from '../store/store.js';
import { readNotes, readTickets } from './board.js';
import { describeLoss } from './gate.js';
import { chainIn, readChain } from './kinds/chain.js';
import { VAULT, vaultPart } from './kinds/cohort.js';
import { membersFolder } from './kinds/members.js';
import { ShardLostDecisions } from './seals.js';
import type { Shelf } from './shelf/shelf.js';
import { DamagedEntry } from './shelf/shelf.js';
import type { Situation } from './situation.js';
import { describeStranger, openVault, readSituation } from './situation.js';

/** An item that has waited for longer shows that nobody is keeping. */
const LONGEST_WAIT_SECONDS = 300;

export const vaultInput: Input = {
  name: VAULT,
  label: 'the vault',
  observe: async () => undefined,
  revise: async () => undefined,
  readStatus,
  edits: {
    readRevision: async () => 0,
    hasEditsAfter: () => false,
    waiting: (record) => {
      if (record.returning !== 'content') return undefined;
      const replaces = { [PUSHES]: vaultPart.of(record)?.applied ?? 0 };
      return {
        kind: 'list',
        content: { kind: 'list', input: VAULT, revision: 0, isReturning: true, replaces },
      };
    },
    takeUp: async () => {},
    readList,
    refuse: () => {},
    settle: () => {},
  },
};

/** Undefined if the prefix has no vault, or Redis is trusted. */
export async function readVaultStatus(store: Store): Promise<VaultStatus | undefined> {
  return (await examine(store))?.status;
}

async function examine(store: Store): Promise<{ status: VaultStatus; loss: string | undefined } | undefined> {
  const choice = store.location.vault;
  const situation = choice && (await readSituation(store, choice));
  if (!situation || situation.kind === 'none') return undefined;
  const sealed = 'seals' in situation ? situation.seals?.sealed : undefined;
  if (situation.kind === 'unreachable' && !sealed && choice.isDefault) return undefined;
  const [tickets, { lastRestore, failure }] = await Promise.all([readTickets(store), readNotes(store)]);
  const oldest = tickets.reduce(
    (least, { value }) => Math.min(least, Number.parseInt(value, 10)),
    Date.now(),
  );
  const behindSeconds = Math.round((Date.now() - oldest) / 1000);
  const loss = describeLoss(situation, choice);
  const isLate = behindSeconds > LONGEST_WAIT_SECONDS;
  const problem =
    loss ??
    problemOf(situation) ??
    failure ??
    (isLate ? 'Changes are waiting to be kept. Start run, or run gc, where the vault is.' : undefined);
  const { location, host } = sealed ?? {
    location: 'vault' in situation ? situation.vault.location : choice.location,
    host: undefined,
  };
  const { keepsAllMembers = false } =
    sealed ?? ('vault' in situation ? situation.vault.identity : undefined) ?? {};
  return { status: { location, host, keepsAllMembers, behindSeconds, lastRestore, problem }, loss };
}

function problemOf(situation: Situation): string | undefined {
  if (situation.kind === 'unreachable') return situation.error.message;
  if (situation.kind === 'stranger') return describeStranger(situation.vault);
  if (situation.kind === 'gone')
    return `The vault ${situation.vault.location} is empty or replaced. Run gc, which writes it afresh.`;
  return undefined;
}

async function readStatus(store: Store): Promise<StatusAmendment> {
  const { status: vault, loss } = (await examine(store)) ?? {};
  return (status) => (loss ? { ...status, vault, state: 'failed', advice: loss } : { ...status, vault });
}

async function readList(lease: Lease, _revision: number, sink: IdSink): Promise<Reading> {
  const { store, job, context } = lease;
  const record = await lease.renew();
  const shelf = await shelfOf(store, record);
  const folder = membersFolder(job.cohort);
  const chain = chainIn(await shelf.list(folder), folder);
  let rows = 0;
  try {
    if (chain.length === 0) throw new DamagedEntry(folder);
    for await (const [, ids] of readChain(shelf, chain)) {
      await pourInto(sink, ids);
      rows += ids.count;
    }
  } catch (error) {
    if (!(error instanceof DamagedEntry)) throw error;
    context.log.warn(`The members of cohort ${quoted(job.cohort)} cannot be restored. ${error.message}`);
    await lease.update((current) => endReturn(current, false));
    throw new Replan();
  }
  return { kind: 'read', rows, emptyRows: 0, origin: { source: 'the vault' }, formula: formulaOf(record) };
}

async function shelfOf(store: Store, record: CohortRecord): Promise<Shelf> {
  const { from } = vaultPart.of(record) ?? {};
  const choice = store.location.vault;
  const situation = from === undefined && choice ? await readSituation(store, choice) : undefined;
  if (situation?.kind === 'own') return situation.vault.shelf;
  if (situation?.kind === 'behind') throw new ShardLostDecisions();
  const vault = from === undefined ? undefined : await openVault(from);
  if (vault?.identity) return vault.shelf;
  throw new CohortSyncError(
    'VaultUnavailable',
    `The members of cohort ${quoted(record.cohort)} are in a vault that this process cannot read. Run restore where it can be read.`,
  );
}
