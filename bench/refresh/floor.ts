// What any refresh from a whole file has to do: read and hash the file, and write the changes.

import { once } from 'node:events';
import { createReadStream, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { connect as connectWithTls } from 'node:tls';
import { crc32 } from 'node:zlib';
import { bytesOf, pipelineOf } from '../../lib/redis/pipeline.js';
import { cohortId } from '../../scripts/generate-cohort.js';
import type { Plan } from './compare.js';
import { cohortFile } from './files.js';
import type { Rig } from './rig.js';
import { COHORT, INDEX_PREFIX } from './target.js';

const REPLY_BYTES = ':1\r\n'.length;

/** On a loaded single server. It adds ids of no version and removes them again, so the index ends as it was. */
export async function floorSeconds(rig: Rig, plan: Plan): Promise<number> {
  const file = await cohortFile({ ...plan, version: plan.rounds }, 'txt');
  const keys = Array.from(
    { length: Math.round(plan.size * plan.churn) },
    (_, n) => INDEX_PREFIX + cohortId(n, 2),
  );
  const writes = pipelineOf(
    ['sadd', 'srem'].flatMap((name) => keys.map((key) => ({ name, args: [key, COHORT] }))),
  );
  const bytes = bytesOf(writes);
  const { hostname, port } = new URL(rig.redis.url);
  const { caFile } = rig.servers[0]!;
  const socket = caFile
    ? connectWithTls(Number(port), hostname, { ca: readFileSync(caFile) })
    : connect(Number(port), hostname);
  await once(socket, caFile ? 'secureConnect' : 'connect');

  const startedAt = performance.now();
  for await (const chunk of createReadStream(file, { highWaterMark: 1 << 20 })) crc32(chunk);
  socket.write(bytes);
  let left = writes.length * REPLY_BYTES;
  if (left > 0) for await (const replies of socket) if ((left -= replies.length) <= 0) break;
  socket.destroy();
  return (performance.now() - startedAt) / 1000;
}
