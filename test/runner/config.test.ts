import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import example from '../../cohort-sync.config.json';
import { forAws, scheduleOf, scheduleSchema } from '../../lib/config/schedule.js';
import { configJsonSchema } from '../../lib/config/schema.js';
import { readConfig } from '../../lib/surfaces/cdk/config/config.js';
import { readLocalConfig } from '../../lib/surfaces/client/local-config.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import withCache from '../compatibility/fixtures/with-cache.config.json';
import withOwnRedis from '../compatibility/fixtures/with-own-redis.config.json';

const SATURDAY = Date.parse('2026-12-26T19:50:30Z');

function ticks(text, count = 1) {
  const schedule = scheduleOf(scheduleSchema.parse(text));
  let at = SATURDAY;
  return Array.from({ length: count }, () => new Date((at = schedule(at))).toISOString());
}

function write(config) {
  const path = join(temporaryFolder(), 'config.json');
  writeFileSync(path, JSON.stringify(config));
  return path;
}

test.each([
  ['rate(90 minutes)', '2026-12-26T21:20:30'],
  ['cron(0/15 * * * ? *)', '2026-12-26T20:00:00'],
  // Day 1 is Sunday on AWS, and Monday everywhere else.
  ['cron(0 8 ? * 1 *)', '2026-12-27T08:00:00'],
  ['0 8 * * 1', '2026-12-28T08:00:00'],
  ['cron(0 8 ? * 6L *)', '2027-01-29T08:00:00'],
  ['cron(0 8 L * ? 2128)', '2128-01-31T08:00:00'],
  ['cron(0 8 ? * L *)', '2027-01-02T08:00:00'],
  ['cron(0/30 20-2 ? * MON-FRI *)', '2026-12-28T00:00:00'],
  ['cron(0 21-5/4 ? * SUN *)', '2026-12-27T01:00:00'],
  ['cron(0 8 1 NOV-FEB ? *)', '2027-01-01T08:00:00'],
  ['cron(0 8 L-2 * ? *)', '2026-12-29T08:00:00'],
  ['cron(0 8 L-28 FEB ? *)', '2028-02-01T08:00:00'],
])('%s next ticks at %s', (text, time) => {
  expect(ticks(text)).toEqual([`${time}.000Z`]);
});

test.each([
  '*/20 * * * *',
  '0 8 * * 1-5',
  '0 8 * * */2',
  '5 0 * * 5-7',
  '0 3 1,15 jan-mar *',
  '0 8 * * sun',
  '0 22-2 * * fri-mon',
])('%s ticks at the same times on AWS', (text) => {
  expect(forAws(text)).toMatch(/^cron\(/);
  expect(ticks(forAws(text), 10)).toEqual(ticks(text, 10));
});

test.each([
  ['cron(99 25 ? * MONDAY *)', /is not a valid schedule/],
  ['cron(0 25-2 * * ? *)', /is not a valid schedule/],
  ['cron(0 8 * * ? 2300)', /at most 2199/],
  ['0 6 31 2 *', /is never due/],
  ['cron(0 6 L-30 FEB ? *)', /is never due/],
  ['cron(0 6 * * ? 2020)', /is never due/],
])('%s is refused here and at synth', (text, problem) => {
  for (const field of ['schedule', 'verify']) {
    const path = write({ cohorts: [{ id: 'a', source: 's3://b/a.csv', [field]: text }] });
    expect(() => readLocalConfig(path)).toThrow(problem);
    expect(() => readConfig(path)).toThrow(problem);
  }
});

test('a mistake is refused, or only reported if no refresh depends on it', () => {
  const path = write({ colour: 'red', cohorts: [{ id: 'a', source: 'a.csv', shedule: 'rate(1 hour)' }] });
  expect(() => readLocalConfig(path)).toThrow(/cohorts.0: .*"shedule".*"colour"/);
  const warnings = [];
  const { listed } = readLocalConfig(path, (warning) => warnings.push(warning));
  expect(warnings).toEqual([expect.stringMatching(/"shedule".*"colour"/)]);
  expect(listed.get('a').source).toEqual({ location: join(path, '../a.csv') });
  expect(() => readLocalConfig(write({ cohorts: [{ id: 'a' }] }), () => {})).toThrow(/cohorts.0.source/);
  const twice = { id: 'a', source: 'a.csv' };
  expect(() => readLocalConfig(write({ cohorts: [twice, twice] }))).toThrow(/1.id: is configured twice/);
});

test.each([true, false])(
  'the JSON Schema tells good configs from bad, with Unicode patterns %s',
  (unicodeRegExp) => {
    const isValid = new Ajv({ strict: false, validateFormats: false, unicodeRegExp }).compile(
      configJsonSchema(),
    );
    const cohort = (fields) => ({
      cohorts: [{ id: 'Spécial-p', source: 'a.csv', groupType: 'Shop', ...fields }],
    });
    const good = [
      example,
      withCache,
      withOwnRedis,
      cohort({ source: { exec: 'true' }, schedule: '0 8 * * MON' }),
    ];
    for (const config of good) expect(isValid(config) || isValid.errors).toBe(true);
    const bad = [
      { shedule: '' },
      { schedule: 'hourly' },
      { source: { colum: 'a' } },
      { source: 1 },
      { settings: { lease: 0 } },
    ];
    for (const fields of bad) expect(isValid(cohort(fields))).toBe(false);
  },
);
