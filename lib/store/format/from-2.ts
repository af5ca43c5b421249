// Format 2 kept a record in two fields, so that commands of format 1 could go on changing the first. Format 3
// joins them, gives each feature a part of its own, and adds the definition.

import { decodeManifest, totalOf } from '../../blocks/manifest.js';
import { damageCodeOf } from './from-1.js';
import type { OldJson, StoredRecord } from './migration.js';

const DAY_SECONDS = 86_400;

export function fromFormat2({ state, extension }: StoredRecord): StoredRecord {
  const versions = Object.entries<OldJson>(state.versions).map(([id, version]) => [
    id,
    { ...version, ...extension.versions?.[id] },
  ]);
  const old = { ...state, ...extension, versions: Object.fromEntries(versions) };
  const { takeover, inbox, pins, erasures, generation, lease, firstScheme, move, newest, lastError } = old;
  // A command of format 1 promoted without a word to the extension, which then tells of an earlier version.
  const isCurrent = (time: number | undefined): boolean => time === old.lastModified;

  return {
    attachments: { extension: undefined, minReader: undefined, minWriter: undefined },
    // The schema drops the fields that have moved.
    state: {
      ...old,
      definition: definitionOf(old),
      lost: old.lost || inbox?.mayHaveLost,
      damage: damageCodeOf(old.damage),
      layout: takeover?.layout,
      lastWhole: old.lastModified && { version: old.lastModified, isEmpty: !old.live || undefined },
      holdsIdsSince: pins || inbox ? 0 : undefined,
      versions: Object.fromEntries(
        versions.map(([id, version]) => [id, versionOf(version, move?.to === id ? move.pushes : undefined)]),
      ),
      lease: lease && {
        ...withAction(lease),
        idScheme: firstScheme?.request === lease.id ? firstScheme.scheme : undefined,
      },
      waiters: old.waiters.map(withAction),
      newest,
      lastError: lastError && withAction(lastError),
      generation: generation && {
        ...generation,
        confirmed: isCurrent(generation.lastModified) || move ? generation.confirmed : 0,
      },
      rejected: old.rejected.map((digest: string) => {
        const members = old.rejectedMembers?.[digest];
        return { digest, sample: members?.sample, distinct: members?.digest };
      }),
      hold: holdOf(old),
      figures: figuresOf(old),
      parts: (takeover || inbox || pins || erasures || old.history) && {
        pins,
        pushes: inbox,
        erasure: erasures && { ...erasures, losses: 0 },
        history: old.history && historyOf(old.history, isCurrent(old.history.newest?.entry.version)),
        amplitude: takeover && {
          copies: takeover.stamps,
          retired: takeover.retired,
          pending: takeover.pending,
          exposed: takeover.exposed,
        },
      },
    },
  };
}

/** No held version was stored. A held list must still wait for a person, and can be read again from the inbox. */
function holdOf({ held, inbox, groupType }: OldJson): OldJson {
  if (!held || !inbox?.judged) return undefined;
  const list = { input: 'pushes', revision: inbox.judged };
  return { keepUntil: 0, groupType, content: { kind: 'held', list, replaces: {} } };
}

function withAction(old: OldJson): OldJson {
  return ['edit', 'apply', 'finish'].includes(old.action) ? { ...old, action: 'reconcile' } : old;
}

function versionOf(
  { pins, checked, sieved, pushed, ...version }: OldJson,
  pushes: number | undefined,
): OldJson {
  const holds = {
    ...(pins && { pins }),
    ...((checked || sieved) && { erasure: { revision: checked ?? 0, whenRead: sieved } }),
    ...(pushes && { pushes: { revision: pushes } }),
  };
  return { ...version, holds, edited: pushed };
}

/** Change sets that do not lead to the live version are of no use. */
function historyOf(history: OldJson, isCurrent: boolean): OldJson {
  return isCurrent ? history : { ...history, reach: history.next, bytes: 0, newest: undefined };
}

function figuresOf({ lastSync, lastChange, lastChecked, lastModified, totals, drift }: OldJson): OldJson {
  if (!(lastSync || lastChange || totals || drift)) return undefined;
  return {
    lastSyncSeconds: lastSync?.at === lastChecked ? lastSync?.seconds : undefined,
    lastChange: lastChange?.at === lastModified ? lastChange : undefined,
    totals,
    drift,
  };
}

/** The record shows the staleness that was asked for, and the retention of its last promotion. */
function definitionOf({ expected, previous, history, versions, live }: OldJson): OldJson {
  const changeSet = history?.newest?.changeSet;
  const halfOfLive = Math.floor(totalOf(decodeManifest(versions[live]?.manifest ?? ''), 'bytes') / 2);
  const unless = (standard: number, value: number | undefined): number | undefined =>
    value === standard ? undefined : value;
  const found = {
    keepPrevious: unless(DAY_SECONDS, previous && (previous.keepUntil - previous.retiredAt) / 1000),
    keepChanges: unless(2 * DAY_SECONDS, changeSet && (changeSet.keepUntil - changeSet.time) / 1000),
    maxChangeBytes: unless(Math.max(halfOfLive, 16 * 1024 * 1024), history?.newest && history.maxBytes),
  };
  if (!live && !expected) return undefined;
  const settings = Object.fromEntries(Object.entries(found).filter(([, value]) => value !== undefined));
  return {
    configured: { settings: {} },
    remembered: { settings, staleAfter: expected?.staleAfter },
    staleSince: expected?.since,
  };
}
