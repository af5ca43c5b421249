import { CommanderError } from 'commander';
import { isError } from '../../contract/errors.js';
import type { Outcome } from '../../contract/result.js';

export const FAILED = 1;
const WRONG_USAGE = 2;
const HELD = 3;

export function exitCodeOfOutcome(outcome: Outcome): number {
  if (outcome === 'held') return HELD;
  return outcome === 'drifted' ? FAILED : 0;
}

export function exitCodeOfError(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : WRONG_USAGE;
  if (isError(error, 'VersionHeld')) return HELD;
  return isError(error, 'InvalidRequest') ? WRONG_USAGE : FAILED;
}
