import type { RigOptions } from '../refresh/rig.js';
import type { Finding, Target } from '../refresh/targets.js';

export interface VaultPlan extends RigOptions {
  readonly size: number;
  readonly smallSize: number;
  readonly cohorts: number;
  readonly rounds: number;
  readonly rate: number;
  readonly seconds: number;
}

export type Row = Target | Finding;

export const CHURN = 0.01;
