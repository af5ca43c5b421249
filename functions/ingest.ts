import { runSchema, type ShareTask, shareTaskSchema } from '../lib/contract/steps.js';
import { ingest } from '../lib/engine/steps/ingest.js';
import { merge } from '../lib/engine/steps/merge.js';
import { readShare } from '../lib/engine/steps/read-share.js';
import { examineSource } from '../lib/surfaces/doctor/source.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { withDoctor } from '../lib/surfaces/lambda/doctor.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

/** One Lambda runs all three steps that read a source. Their payloads tell them apart. */
export function ingestHandler(host: HandlerHost): Handler {
  const ofWhole = stepHandler(host, { name: 'Ingest', input: runSchema, run: ingest });
  const ofShare = stepHandler(host, { name: 'ReadShare', input: shareTaskSchema, run: readShare });
  const ofMerge = stepHandler(host, { name: 'Merge', input: runSchema, run: merge });
  return (event, invocation) => {
    const { split, share } = (event ?? {}) as Partial<ShareTask>;
    if (share !== undefined) return ofShare(event, invocation);
    return (split ? ofMerge : ofWhole)(event, invocation);
  };
}

export const handler: Handler = withDoctor(
  'source',
  ({ cohort, source }) => examineSource(cohort, source),
  ingestHandler(awsHost),
);
