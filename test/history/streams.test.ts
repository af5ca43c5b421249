// A long stream of pushes. Its rounds are copies of a real one's entry, as thousands of real ones would take minutes.
import { afterAll, expect, test } from 'vitest';
import { attach } from '../../lib/core/part.js';
import { changeSetField, entryField, historyPart } from '../../lib/history/entries.js';
import { updateRecord } from '../../lib/store/record-store.js';
import { startServer } from '../../scripts/servers/index.js';
import { Desk } from '../pushes/support.js';
import { ids } from '../support/site.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const ROUNDS = 9000;

/** Each is a version that follows the live one and changes nobody. */
function addRounds(record, count) {
  const history = historyPart.edit(record);
  for (let round = 0; round < count; round++) {
    const { entry, changeSet } = history.newest;
    const [version, number] = [++record.lastModified, history.next++];
    history.newest = {
      entry: { ...entry, version },
      changeSet: {
        ...changeSet,
        id: `${number}-${'0'.repeat(16)}`,
        version,
        from: { ...changeSet.from, version: entry.version, digest: entry.digest },
        buckets: '',
        bytes: 700,
      },
    };
    history.bytes += 700;
    attach(record, entryField(number), JSON.stringify(history.newest.entry));
    attach(record, changeSetField(number), JSON.stringify(history.newest.changeSet));
  }
}

async function streamed() {
  const desk = new Desk(server);
  await desk.site.sync('a', ids(0, 10));
  await desk.client.apply('a', { add: ['first'] });
  await desk.site.withStore(async (store) => {
    for (let done = 0; done < ROUNDS; done += 1000)
      await updateRecord(store, 'a', (record) => addRounds(record, 1000));
  });
  await desk.client.apply('a', { add: ['last'] });
  return desk;
}

const fieldsOf = ({ site }) => server.client.hkeys(`${site.prefix}:cohort:a`);

test('the sync before a stream stays in reach, and a delete then removes all of history', async () => {
  using desk = await streamed();
  const history = await desk.client.history('a');
  expect(history.at(-1)).toMatchObject({ action: 'sync', inReach: true });
  expect(history.slice(-2, -1)).toMatchObject([{ added: 6502, source: '6,502 rounds of pushes' }]);
  expect(history).toHaveLength(2502);

  await desk.client.rollback('a', { to: history.at(-1).version });
  expect(await desk.site.members('a')).toEqual(ids(0, 10));
  await desk.client.delete('a');
  expect(await desk.client.history('a')).toEqual([]);
  expect((await fieldsOf(desk)).filter((name) => name.includes(':'))).toEqual([]);
});

test('rounds that are out of reach are kept as one entry, and so is what came before them', async () => {
  using desk = await streamed();
  await desk.client.apply('a', { add: ['cut'] }, { settings: { keepChanges: 0 } });
  const history = await desk.client.history('a');
  expect(history.slice(-2)).toMatchObject([
    { action: 'apply', added: 6503, inReach: false },
    { action: 'sync', added: 10, inReach: false },
  ]);
  expect((await fieldsOf(desk)).length).toBeLessThan(2520);

  await desk.client.delete('a');
  expect((await fieldsOf(desk)).filter((name) => name.includes(':'))).toEqual([]);
});
