# Prometheus alert rules for cohort-sync. They match the CloudWatch alarms of a deployment.
# Every copy of `run` or `serve` reports the same cohorts, so each rule drops `instance` to ring only once.
groups:
  - name: cohort-sync
    rules:
      - alert: CohortSyncRefreshFailed
        # The window keeps it ringing through a retry. The counter shows a failure that no scrape saw.
        expr: |
          max by (job, cohort) (max_over_time(cohort_sync_state{state=~"failed|held"}[5m])) > 0
          or max by (job, cohort) (increase(cohort_sync_failures_total[5m])) > 0
        annotations:
          summary: A refresh of cohort {{ $labels.cohort }} failed or was held.
          description: "`cohort-sync status <cohort>` says why."

      - alert: CohortSyncStale
        expr: max by (job, cohort) (cohort_sync_stale) > 0
        annotations:
          summary: Cohort {{ $labels.cohort }} has had no successful refresh for its staleAfter.
          description: "`cohort-sync status <cohort>` says whether it is failing, held or paused."

      - alert: CohortSyncConfigRejected
        expr: max by (job) (cohort_sync_config_rejected) > 0
        # Time to mend a slip.
        for: 5m
        annotations:
          summary: An edit of the config was rejected, and is not in force.
          description: "`cohort-sync status` says why."

      - alert: CohortSyncKeepFailed
        expr: max by (job) (cohort_sync_vault_problem) > 0
        for: 10m
        annotations:
          summary: The vault is not being kept, so a loss of Redis would lose changes.
          description: "`cohort-sync status` says why."

      - alert: CohortSyncRestored
        expr: max by (job) (time() - cohort_sync_vault_last_restore_timestamp_seconds) < 900
        annotations:
          summary: Redis lost data, and the vault is giving it back.
          description: "`cohort-sync status` shows how far that is. Find out why it was lost."

      - alert: CohortSyncDriftFound
        expr: max by (job, cohort) (cohort_sync_drifted_entries) > 0
        annotations:
          summary: A verify found the index of cohort {{ $labels.cohort }} wrong.
          description: Run `cohort-sync verify <cohort> --repair`.

      - alert: CohortSyncInboxStuck
        expr: max by (job, cohort) (cohort_sync_inbox_age_seconds) >= 1800
        annotations:
          summary: A push for cohort {{ $labels.cohort }} has waited for half an hour.
          description: "`cohort-sync status <cohort>` says what for."

      - alert: CohortSyncGcFailed
        expr: sum by (job) (increase(cohort_sync_gc_passes_total{outcome="failed"}[5m])) > 0
        annotations:
          summary: GC failed.
          description: The log of `cohort-sync run` says why.

      - alert: CohortSyncGcSilent
        # The second line keeps it quiet for the first two hours.
        expr: |
          sum by (job) (increase(cohort_sync_gc_passes_total{outcome="succeeded"}[2h])) == 0
          and on (job) cohort_sync_gc_passes_total offset 2h
        annotations:
          summary: GC has not succeeded for two hours.
          description: Read the log of `cohort-sync run`.

      - alert: CohortSyncMemory
        expr: max by (job) (cohort_sync_redis_memory_used_ratio) >= 0.8
        for: 15m
        annotations:
          summary: A shard is over 80% full.
          description: Add shards or use larger nodes.

      - alert: CohortSyncEngineCpu
        expr: max by (job) (rate(cohort_sync_redis_cpu_seconds_total[5m])) >= 0.9
        # With the 5 minutes of the rate, 15 in all.
        for: 10m
        annotations:
          summary: A primary is over 90% busy.
          description: Add shards, or lower maxWritesPerSecond.

      - alert: CohortSyncReplicationLag
        expr: max by (job) (cohort_sync_redis_replication_lag_seconds) >= 3
        for: 15m
        annotations:
          summary: A replica is 3 seconds behind or more.
          description: Use larger nodes, or lower maxWritesPerSecond.

      - alert: CohortSyncEvictions
        expr: max by (job) (increase(cohort_sync_redis_evicted_keys_total[5m])) > 0
        annotations:
          summary: Redis has evicted keys.
          description: Set maxmemory-policy to noeviction, then sync.

      - alert: CohortSyncWatchFailed
        expr: max by (job) (cohort_sync_up) == 0 or absent(cohort_sync_up)
        for: 15m
        annotations:
          summary: No metrics of cohorts are coming, so the other alerts are blind.
          description: Check that the process runs and is scraped, then run `cohort-sync doctor`.
