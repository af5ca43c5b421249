// Refreshing and restoring one large cohort. The two cases share the first loads, which take longest.
import { rmSync } from 'node:fs';
import { checkIndex } from '../refresh/check.js';
import { cohortFile } from '../refresh/files.js';
import { figure, median } from '../refresh/report.js';
import { COHORT } from '../refresh/target.js';
import { CHURN, type Row, type VaultPlan } from './plan.js';
import { type Spent, Subject } from './subject.js';

type Round = Record<'plain' | 'kept', Spent>;

export async function largeCohortRows(
  plan: VaultPlan,
  cases: Readonly<Record<'refresh' | 'restore', boolean>>,
): Promise<Row[]> {
  const { size } = plan;
  const last = cases.refresh ? plan.rounds : 0;
  await using plain = await Subject.start(plan, { hasVault: false });
  await using kept = await Subject.start(plan);
  const rounds: Round[] = [];
  for (let version = 0; version <= last; version++) {
    const file = await cohortFile({ size, churn: CHURN, version, shuffle: true }, 'txt');
    const sync = (subject: Subject): Promise<Spent> => subject.command('sync', COHORT, file);
    rounds.push(
      version % 2 === 0
        ? { plain: await sync(plain), kept: await sync(kept) }
        : { kept: await sync(kept), plain: await sync(plain) },
    );
    rmSync(file);
  }

  const name = `${figure(size)} ids`;
  const rows = cases.refresh ? refreshRows(name, rounds.slice(1)) : [];
  if (cases.restore) rows.push(...(await kept.restoreRows(name, rounds[0]!)));
  await checkIndex(kept.rig, { size, churn: CHURN, version: last });
  return rows;
}

function refreshRows(name: string, rounds: readonly Round[]): Row[] {
  const ratio = (field: keyof Spent): number =>
    median(rounds.map(({ plain, kept }) => kept[field] / plain[field]));
  return [
    [`${name}: refresh without a vault, s`, median(rounds.map(({ plain }) => plain.seconds))],
    [`${name}: refresh with a vault, s`, median(rounds.map(({ kept }) => kept.seconds))],
    [`${name}: refresh, times the Redis commands without a vault`, ratio('commands')],
    [`${name}: refresh, times the time without a vault`, ratio('seconds'), 'at most', 1.1],
  ];
}
