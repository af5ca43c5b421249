import { expect, test } from 'vitest';
import { createProgram } from '../../lib/surfaces/cli/program.js';

function printedBy(...args) {
  let text = '';
  const program = createProgram();
  const write = (more) => void (text += more);
  for (const command of [program, ...program.commands])
    command.configureOutput({ writeOut: write, writeErr: write });
  expect(() => program.parse(args, { from: 'user' })).toThrow(/outputHelp|unknown/);
  return text;
}

test('--help has the everyday commands and options, and --verbose adds the rest after them', () => {
  expect(printedBy('--help')).toMatch(/Everyday commands:\n {2}sync /);
  expect(printedBy('--help')).not.toMatch(/ bridge |--amplitude-project/);
  expect(printedBy('--help', '--verbose')).toMatch(/--amplitude-project.*Everyday commands:.* bridge /s);
  expect(printedBy('sync', '--help')).toContain('--dry-run');
  expect(printedBy('sync', '--help')).not.toMatch(/--automatic|--concurrency/);
  expect(printedBy('sync', '--help', '--verbose')).toMatch(/--automatic.*--concurrency/s);
});

test('a mistyped name is compared with those that the help leaves out too', () => {
  expect(printedBy('brige')).toContain('Did you mean bridge?');
  expect(printedBy('sync', 'a', '--concurency')).toContain('Did you mean --concurrency?');
});
