// What the index takes in memory, for each id and for each further cohort that an id is in.
import { ENGINES } from '../../scripts/servers/index.js';
import { figure, table } from '../refresh/report.js';
import { Rig } from '../refresh/rig.js';

const SIZE = 100_000;
const MEMBERSHIPS = 10;
const IDS_A_SCRIPT = 50_000;
const ADD_IDS = `for id = tonumber(ARGV[2]), ARGV[2] + ARGV[3] - 1 do
  redis.call('SADD', string.format('cs:m:User:u_%016x', id), ARGV[1])
end`;

const NAMES: Readonly<Record<string, (cohort: number) => string>> = {
  '12 bytes': (cohort) => `audience-00${cohort}`,
  '20 bytes': (cohort) => `audience-of-2026-00${cohort}`,
  integers: (cohort) => `${100 + cohort}`,
};

/** The ids have 18 bytes. */
export async function printSizing(): Promise<void> {
  const rows: string[][] = [];
  for (const [engine, [kind, nameOf]] of ENGINES.flatMap((engine) =>
    Object.entries(NAMES).map((names) => [engine, names] as const),
  )) {
    await using rig = await Rig.start({ engine, shards: 1 });
    const { client } = rig.servers[0]!;
    const used = [await rig.total('used_memory')];
    for (let cohort = 0; cohort < MEMBERSHIPS; cohort++) {
      for (let first = 0; first < SIZE; first += IDS_A_SCRIPT)
        await client.eval(ADD_IDS, 0, nameOf(cohort), first, IDS_A_SCRIPT);
      // The slow log takes memory too.
      await rig.takeLongestCommandMs();
      used.push(await rig.total('used_memory'));
    }
    const further = (used.at(-1)! - used[1]!) / (MEMBERSHIPS - 1);
    rows.push([
      engine,
      kind,
      ...[used[1]! - used[0]!, further, used.at(-1)! - used[0]!].map((bytes) => figure(bytes / SIZE)),
    ]);
  }
  console.log(
    `\n${table(['Bytes', 'Cohort ids', 'An id in one cohort', 'Each further membership', `An id in ${MEMBERSHIPS}`], rows)}`,
  );
}
