// The metrics that are read from Redis.

import { Gauge, Registry } from 'prom-client';
import type { VaultStatus } from '../../contract/vault.js';
import { readAllStatuses } from '../../engine/upkeep/status.js';
import { readVitals, type Vitals } from '../../redis/vitals.js';
import { countQueue } from '../../store/queue.js';
import { readRejectedConfig } from '../../store/rejected-config.js';
import type { Store } from '../../store/store.js';
import { readVaultStatus } from '../../vault/input.js';
import { COHORT_FAMILIES } from './cohorts.js';
import { type Family, NAMESPACE, registryOf } from './families.js';

const QUEUE_FAMILIES: readonly Family<number>[] = [
  {
    name: 'queue_requests',
    help: 'Requests that are reading a source, that are running otherwise, and that wait for a place.',
    value: (count) => count,
  },
];

const PRIMARY_FAMILIES: readonly Family<Vitals>[] = [
  {
    name: 'redis_memory_used_ratio',
    help: 'The share of maxmemory that is in use. Absent without a maxmemory.',
    value: ({ memoryUsed }) => memoryUsed,
  },
  {
    name: 'redis_cpu_seconds_total',
    help: 'Time for which the main thread was busy.',
    value: ({ cpuSeconds }) => cpuSeconds,
  },
  {
    name: 'redis_replication_lag_seconds',
    help: 'Whole seconds by which the slowest replica is behind, up to 5.',
    value: ({ lagSeconds }) => lagSeconds,
  },
  {
    name: 'redis_evicted_keys_total',
    help: 'Keys that were evicted.',
    value: ({ evictedKeys }) => evictedKeys,
  },
];

const VAULT_FAMILIES: readonly Family<VaultStatus>[] = [
  {
    name: 'vault_problem',
    help: '1 if status names a problem with the vault.',
    value: ({ problem }) => problem !== undefined,
  },
  {
    name: 'vault_behind_seconds',
    help: 'How long the oldest change has waited to be kept.',
    value: ({ behindSeconds }) => behindSeconds,
  },
  {
    name: 'vault_last_restore_timestamp_seconds',
    help: 'When Redis last lacked data that the vault gave back.',
    value: ({ lastRestore }) => Date.parse(lastRestore?.time ?? '') / 1000,
  },
];

export async function readSnapshot(store: Store, signal: AbortSignal): Promise<Registry> {
  const primaries = await store.redis.primaries();
  const [vault, statuses, queue, vitals] = await Promise.all([
    readVaultStatus(store),
    readAllStatuses(store),
    countQueue(store),
    Promise.all(
      primaries.map(async ({ primary }) => [primary.address, await readVitals(primary, signal)] as const),
    ),
  ]);
  const cohorts = statuses
    .filter(({ deleted }) => !deleted)
    .map((status) => [status.cohort, status] as const);
  return Registry.merge([
    await readConfigMetric(store),
    registryOf(COHORT_FAMILIES, 'cohort', new Map(cohorts)),
    registryOf(VAULT_FAMILIES, 'vault', new Map(vault && [[vault.location, vault]])),
    registryOf(QUEUE_FAMILIES, 'state', new Map(Object.entries(queue))),
    registryOf(PRIMARY_FAMILIES, 'primary', new Map(vitals)),
  ]);
}

async function readConfigMetric(store: Store): Promise<Registry> {
  const registry = new Registry();
  const help = '1 while a run has rejected an edit of its config, and keeps the last good one.';
  const gauge = new Gauge({ name: `${NAMESPACE}config_rejected`, help, registers: [registry] });
  gauge.set((await readRejectedConfig(store)) ? 1 : 0);
  return registry;
}
