import { type Command, Option, type OptionValues } from 'commander';
import { CohortSyncError } from '../../contract/errors.js';
import { FORMULA_FIELDS, type Formula, formulaSchema, isFormula } from '../../contract/formula.js';
import { parseInput } from '../../contract/parse.js';
import { cohortId } from './options.js';

export function addFormulaOptions(command: Command): Command {
  const cohorts = (flag: string, description: string): Option =>
    new Option(`${flag} <cohort>`, `${description} (repeatable)`).argParser((text, earlier?: string[]) => [
      ...(earlier ?? []),
      cohortId(text),
    ]);
  const options = [
    cohorts('--all-of', 'members are in every one of these'),
    cohorts('--any-of', 'members are in at least one of these'),
    cohorts('--none-of', 'members are in none of these'),
    new Option('--percent <number>', 'keep a stable sample of them').argParser((text) =>
      parseInput(FORMULA_FIELDS.percent, text.trim() === '' ? Number.NaN : Number(text), '--percent'),
    ),
  ];
  for (const option of options)
    command.addOption(option.helpGroup('Formula options:').conflicts(['all', 'exec', 'lowercase']));
  return command;
}

export function formulaFrom({ allOf, anyOf, noneOf, percent }: OptionValues): Formula | undefined {
  const given = { allOf, anyOf, noneOf, percent };
  if (!isFormula(given)) return undefined;
  if (!allOf && !anyOf)
    throw new CohortSyncError(
      'InvalidRequest',
      'A formula needs --all-of or --any-of, as there is no cohort of everyone.',
    );
  return parseInput(formulaSchema, given, 'The formula');
}
