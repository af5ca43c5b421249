import { setTimeout as sleep } from 'node:timers/promises';
import { Listener } from '../../consumers/listener.js';
import { LISTENER_GROUP, listenerInputSchema, requestChannel } from '../../contract/channels.js';
import { parseInput } from '../../contract/parse.js';
import { withClient } from '../../redis/client.js';
import { refresherOf } from '../remote/refresher.js';
import type { Handler } from './handler.js';
import type { HandlerHost } from './host.js';

/** While Redis is away, a stop can take the drain of 5 s and six waits of 6 s. */
const STOP_MS = 45_000;

/** Listens for as long as the invocation lasts. The schedule has started the next ones by then. */
export function listenHandler(host: HandlerHost): Handler {
  return async (event, invocation) => {
    const { cohorts, stateMachineArn } = parseInput(listenerInputSchema, event, 'The input of Listen');
    const { endpoint, prefix } = await host.location();
    await withClient(endpoint, async (redis) => {
      const listener = new Listener({
        ...refresherOf(stateMachineArn),
        redis,
        prefix,
        cohorts,
        channel: requestChannel(prefix),
        group: LISTENER_GROUP,
        log: host.log({ step: 'Listen', requestId: invocation.awsRequestId }),
        settings: { bufferMegabytes: 32 },
      });
      await listener.start();
      await sleep(invocation.getRemainingTimeInMillis() - STOP_MS);
      await listener.stop();
    });
  };
}
