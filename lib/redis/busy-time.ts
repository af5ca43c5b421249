// How long a server's main thread, which runs every command, has been busy.
import type { Info } from './info.js';

/** The sections of INFO that this needs. */
export const BUSY_SECTIONS = ['cpu', 'stats'] as const;

/** Seconds since the server started. NaN if it does not say. */
export function busySeconds(info: Info): number {
  return measureFor(info)(info);
}

/** Both readings get the same measure, even if I/O threads first ran between them. */
export function busySecondsBetween(earlier: Info, later: Info): number {
  const measure = measureFor(later);
  return measure(later) - measure(earlier);
}

/** Beside I/O threads, the main thread spins while it waits for work, so its CPU time says nothing. */
function measureFor(info: Info): (info: Info) => number {
  const hasThreads = Number(info.io_threaded_reads_processed) + Number(info.io_threaded_writes_processed) > 0;
  if (hasThreads && info.used_active_time_main_thread) return activeSeconds;
  return hasThreads && info.eventloop_duration_cmd_sum ? commandSeconds : cpuSeconds;
}

function activeSeconds(info: Info): number {
  return Number(info.used_active_time_main_thread);
}

/** Only a lower bound, as it leaves out the work between commands. Valkey has nothing better before 9.1. */
function commandSeconds(info: Info): number {
  return Number(info.eventloop_duration_cmd_sum) / 1e6;
}

function cpuSeconds(info: Info): number {
  return (
    Number(info.used_cpu_sys_main_thread ?? info.used_cpu_sys) +
    Number(info.used_cpu_user_main_thread ?? info.used_cpu_user)
  );
}
