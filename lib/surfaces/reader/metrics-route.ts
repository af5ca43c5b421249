// Who may read `/metrics`, which shows the cohorts' names and Redis's address.

import type { Context, Hono } from 'hono';
import { variableOf } from '../../contract/settings.js';
import { type AccessKeys, metricsGate } from '../../login/access-keys.js';
import { behind } from './routes.js';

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
  keys: AccessKeys,
  isPrivate: (c: Context) => boolean,
): void {
  const gate = metricsGate(keys);
  app.get(
    '/metrics',
    gate ? behind(gate) : async (c, next) => (isPrivate(c) ? next() : c.text(METRICS_SHUT, 401)),
    async (c) => c.body(await metrics.text(), 200, { 'Content-Type': metrics.contentType }),
  );
}

/** Of an address that a server is bound to. */
export function isLoopback(address: string): boolean {
  return /^((::ffff:)?127\.|::1$)/.test(address);
}

/** A proxy on this machine brings requests from beyond loopback. */
export function isForwarded(c: Context): boolean {
  return PROXY_HEADERS.some((name) => c.req.header(name) !== undefined);
}
