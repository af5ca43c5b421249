import { administer } from '../lambda/admin.js';
import { stepHandler } from '../lambda/handler.js';
import { type AdminCall, type AdminReplies, adminCallSchema } from '../lambda/schema.js';
import { type LocalOptions, localHost, newInvocation } from './host.js';

/** One invocation of the admin function, in this process. */
export function runAdmin<Call extends AdminCall>(
  call: Call,
  options: LocalOptions,
): Promise<AdminReplies[Call['operation']]> {
  // Nothing retries a failure here, and the caller is about to hear of it.
  const host = localHost({ ...options, onLog: (entry) => entry.error || options.onLog?.(entry) });
  const handler = stepHandler(host, {
    name: 'Admin',
    input: adminCallSchema,
    run: (input, context) => administer(input, context, host),
  });
  return handler(call, newInvocation(options)) as Promise<AdminReplies[Call['operation']]>;
}
