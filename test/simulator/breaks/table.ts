import type { Edit } from '../launch.js';

export interface Break {
  /** Its number in docs/architecture.md. */
  readonly rule: number;
  readonly what: string;
  /** To save time, only the schedules whose JSON matches this are tried. */
  readonly needs?: RegExp;
  readonly edits: readonly Edit[];
}

const EMPTY_INBOX = 'if (record.parts?.pushes) record.parts.pushes.applied = record.parts.pushes.revision;';

// biome-ignore format: a table
export const BREAKS: readonly Break[] = [
  { rule: 1, what: 'Work counts as done with no WAIT', needs: /failover/, edits: [
    ['if (!(refusal instanceof Error)) return shard.primary.waitForReplicas();', 'if (!(refusal instanceof Error)) return;'],
    ['await route.shard.primary.waitForReplicas();', 'if (String(command.key).includes(":cohort:")) await route.shard.primary.waitForReplicas();'],
  ] },
  { rule: 2, what: 'No WAIT follows a change to the record', needs: /failover/, edits: [
    ['await route.shard.primary.waitForReplicas();', 'if (!String(command.key).includes(":cohort:")) await route.shard.primary.waitForReplicas();'],
  ] },
  { rule: 3, what: 'A live version keeps its expiry', edits: [
    ["command('persist', keys.bucket(", "command('exists', keys.bucket("],
  ] },
  { rule: 4, what: 'Buckets are unlinked that another version still shares', edits: [
    ['buckets.filter((bucket) => !needed.has(bucket))', 'buckets'],
  ] },
  { rule: 5, what: 'An older request is not superseded by one that has run', needs: /redrive|overlap.*"sync"/, edits: [
    ['[...admitted, ...record.waiters].find(', '[...record.waiters].find('],
  ] },
  { rule: 5, what: 'The record forgets the result of a request', needs: /rollback[^\]]*(disconnect|failover|kill)","at":[789],"among":"Promote/, edits: [
    ['if (finished) return finished;', ''],
  ] },
  { rule: 6, what: 'A reversed move keeps its id', needs: /rollback[^\]]*(stall|kill).*(rollback|redrive)/, edits: [
    ['.update(JSON.stringify([job.id, now, ends]))', '.update(JSON.stringify([ends.from, ends.to].sort()))'],
  ] },
  { rule: 7, what: 'Commit neither waits for the replicas nor counts the buckets', needs: /(failover|rewind)[^}]*Commit/, edits: [
    ['await confirmReplicated(store);\n  for (const version of fresh) if (!(await isWhole(store, version))) throw new DamagedVersion(version);', ''],
  ] },
  { rule: 8, what: 'An unchanged source is skipped in spite of damage', needs: /"shards":3.*"loses":\d[,}]/, edits: [
    ['return !record.damage && !record.lost && !job.force', 'return !record.lost && !job.force'],
    ['if (record.damage) throw new Replan();\n  const live', 'const live'],
  ] },
  { rule: 8, what: 'A lost record is not damage', needs: /"shards":3.*"loses":"all"/, edits: [
    ["noteDamage(record, 'record-lost');\n  awaitForgottenWriters(", 'awaitForgottenWriters('],
    ["if (highest(reading) > (record.generation?.issued ?? 0)) return 'record-behind';", ''],
  ] },
  { rule: 9, what: 'A version that loses its last pointer is not doomed', edits: [
    ['record.doomed.push(id);', ';'],
  ] },
  { rule: 10, what: 'A cohort may change its group type', needs: /retype/, edits: [
    ['if (groupType === record.groupType || mayChangeType(record)) return;', 'return;'],
  ] },
  { rule: 11, what: 'An automatic request replaces a manual one', needs: /overlap.*automatic/, edits: [
    ['!newer.automatic || older.automatic || olderIsRedrive', 'true'],
  ] },
  { rule: 12, what: 'A rollback or a delete does not pause', edits: [
    ['if (pausing) record.paused = { reason: pausing, at: now };', ''],
  ] },
  { rule: 12, what: 'A rollback rejects nothing', needs: /rollback.*"sync"/, edits: [
    ['record.rejected = [...earlier.slice(-EARLIER_KEPT), ...fresh.values()];', ';'],
  ] },
  { rule: 13, what: 'lastModified follows the clock back', needs: /"leases":-3/, edits: [
    ['Math.max((record.lastModified ?? 0) + 1, now)', 'now'],
  ] },
  { rule: 14, what: 'A shard that is behind is not damage', needs: /"shards":3.*"loses":\d[,}]/, edits: [
    ["Math.min(...found) < reading.floor ? 'shard-behind' : undefined", 'undefined'],
  ] },
  { rule: 14, what: 'A shard that is ahead is not damage', needs: /"shards":3.*"loses":\d\d/, edits: [
    ["if (highest(reading) > (record.generation?.issued ?? 0)) return 'record-behind';", ''],
  ] },
  { rule: 15, what: 'A request displaces others before it is checked', needs: /steps":\[{[^{]*{[^{]*overlap":[1-4]?\d},{"do":"rollback"/, edits: [
    ['if (isSuperseding(job)) assertPrecondition(record, job);', ''],
  ] },
  { rule: 16, what: 'A newer format is not refused', edits: [
    ['if (Number(format) <= FORMAT) return;', 'return;'],
  ] },
  { rule: 17, what: 'A group type takes a second id scheme', needs: /retype/, edits: [
    ['if (current) assertMayReplace(groupType, { current, wanted }, users);', ''],
  ] },
  { rule: 18, what: 'A push is answered with no WAIT', needs: /"push"[^\]]*failover[^}]*Plan/, edits: [
    ['await route.shard.primary.waitForReplicas();', 'if (!/:inbox:|@pushed/.test(String(command.key))) await route.shard.primary.waitForReplicas();'],
  ] },
  { rule: 18, what: 'Pushes leave the inbox when their move starts', needs: /"push"[^\]]*(kill|stall).*rollback/, edits: [
    ['beginRecording(current, job.settings);', `beginRecording(current, job.settings); ${EMPTY_INBOX.replaceAll('record', 'current')}`],
  ] },
  { rule: 18, what: 'Pushes leave the inbox when Commit takes them up', needs: /"push"[^\]]*Commit/, edits: [
    ['record[role] = id;', `record[role] = id; if (role === 'derived') ${EMPTY_INBOX}`],
  ] },
  { rule: 19, what: 'Stored versions are not checked against the erased ids', needs: /erase/, edits: [
    ['heldBy(record, id, ERASURE).revision < (erasurePart.of(record)?.erasedAt ?? 0)', 'false'],
  ] },
  { rule: 19, what: 'An erasure does not purge the vault', needs: /"vault":"named".*"erase"/, edits: [
    ['const purge = suspectsErased || erasedAt(erasures.head, record) > (kept.essence?.cleanAt ?? 0);', 'const purge = false;'],
  ] },
  { rule: 20, what: 'Ids are loaded while Redis lacks decisions', needs: /"vault":"[nd].*"(erase|remove)".*"loses":"all".*"sync"/, edits: [
    ['const situation = await passGate(context, { cohort }).catch(', "if (cohort || !context.store.location.vault) return undefined;\n  const situation = await passGate(context, { cohort }).catch("],
    ['if (!isUnkept || request.action', 'if (true || request.action'],
  ] },
  { rule: 21, what: 'A decision is answered before it is kept', needs: /"vault":"[nd].*"(erase|remove|add|pause|push)".*"loses":"all"/, edits: [
    ['if (!store.location.vault) return noteUnkept(store, item);', 'return noteUnkept(store, item);'],
  ] },
  { rule: 22, what: 'An input that is lost counts as empty', needs: /"computes".*"loses":"all"/, edits: [
    ['this.#mismatch(dependant, input) ?? this.problemOf(input)', "this.record(input) ? undefined : 'is unknown'"],
    ['return versionOf(record, record.live)!.digest;\n  }\n\n  #mismatch', 'return versionOf(record, record.live)?.digest;\n  }\n\n  #mismatch'],
  ] },
  { rule: 23, what: 'An input that has yet to follow counts as it is', needs: /"computes"/, edits: [
    ['return settled.includes(revision) ? undefined : { formula, revision };', 'return undefined;'],
  ] },
];
