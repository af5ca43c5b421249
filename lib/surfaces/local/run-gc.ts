import { gcHandler } from '../../../functions/gc.js';
import { type GcReport, type GcRequest, gcPassSchema } from '../../contract/gc.js';
import { type LocalOptions, localHost, newInvocation } from './host.js';

/** A whole pass of GC, over as many invocations as it takes. */
export async function runGc(request: GcRequest, options: LocalOptions): Promise<GcReport> {
  const handler = gcHandler(localHost(options));
  let pass = gcPassSchema.parse(request);
  do pass = gcPassSchema.parse(await handler(pass, newInvocation(options)));
  while (pass.more);
  return pass.report;
}
