// What every process of the benchmark agrees on.
import { once } from 'node:events';
import { Cluster, Redis } from 'ioredis';

export const COHORT = 'bench';
export const INDEX_PREFIX = 'cs:m:User:';

export async function connect(url: string): Promise<Redis | Cluster> {
  const server = new Redis(url);
  if (!(await server.info('cluster')).includes('cluster_enabled:1')) return server;
  server.disconnect();
  const cluster = new Cluster([url], {
    enableAutoPipelining: true,
    redisOptions: url.startsWith('rediss:') ? { tls: {} } : {},
  });
  await once(cluster, 'ready');
  return cluster;
}
