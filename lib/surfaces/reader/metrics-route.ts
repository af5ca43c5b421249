// Who may read `/metrics`, which shows the cohorts' names and Redis's address.

import type { Context, Hono } from 'hono';
import { variableOf } from '../../contract/settings.js';
import type { KeySource } from '../../keyring/keyring.js';
import { KeyRefused } from '../../keyring/scope.js';

export const METRICS_SHUT = `Beyond loopback, /metrics needs a key in ${variableOf('metricsKey')}, or --metrics-port.`;

const PROXY_HEADERS = ['Forwarded', 'X-Forwarded-For', 'X-Real-IP', 'Via'];

/** What the server needs of lib/metrics. */
export interface ServedMetrics {
  readonly contentType: string;
  text(): Promise<string>;
  observeRequest(route: string, code: number, seconds: number): void;
}

/** Without a key, it answers only the requests that `isPrivate` vouches for. */
export function addMetricsRoute<Bindings extends object>(
  app: Hono<{ Bindings: Bindings }>,
  metrics: ServedMetrics,
  keys: KeySource,
  isPrivate: (c: Context) => boolean,
): void {
  app.get('/metrics', async (c) => {
    const keyring = await keys();
    try {
      if (keyring.has('metrics')) keyring.admit(c.req.header('Authorization'), 'metrics');
      else if (!isPrivate(c)) return c.text(METRICS_SHUT, 401);
    } catch (error) {
      if (error instanceof KeyRefused) return c.text(error.message, error.code);
      throw error;
    }
    return c.body(await metrics.text(), 200, { 'Content-Type': metrics.contentType });
  });
}

/** Of an address that a server is bound to. */
export function isLoopback(address: string): boolean {
  return /^((::ffff:)?127\.|::1$)/.test(address);
}

/** A proxy on this machine brings requests from beyond loopback. */
export function isForwarded(c: Context): boolean {
  return PROXY_HEADERS.some((name) => c.req.header(name) !== undefined);
}
