import * as z from 'zod';
import { noteRedefinitions } from '../lib/activity/note.js';
import { addLinks, configuredLinks } from '../lib/computed/links.js';
import { configuredCohortSchema } from '../lib/contract/configuration.js';
import { reportVitals } from '../lib/engine/upkeep/vitals.js';
import { reportInboxAge } from '../lib/pushes/status.js';
import { defineCohorts } from '../lib/store/defining.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import { type Handler, stepHandler } from '../lib/surfaces/lambda/handler.js';
import type { HandlerHost } from '../lib/surfaces/lambda/host.js';

const input = z.object({ cohorts: z.array(configuredCohortSchema) });

export function watchHandler(host: HandlerHost): Handler {
  const report = stepHandler(host, {
    name: 'Watch',
    input,
    run: async ({ cohorts }, context) => {
      await reportVitals(context);
      await reportInboxAge(context);
      // So a push finds its cohort's rules before the first sync. It comes last, as a lagging replica holds it up.
      const { store } = context;
      await noteRedefinitions(store, await defineCohorts(store, cohorts, host.configOf()?.settings ?? {}));
      await addLinks(store, configuredLinks(cohorts));
    },
  });
  return (event, invocation) => {
    // These zeros tell an alarm "nothing has succeeded" from "nothing existed yet". They need no Redis.
    host.count('Collected', 0, undefined);
    for (const { cohort } of input.parse(event).cohorts) host.count('Refreshed', 0, cohort);
    return report(event, invocation);
  };
}

export const handler: Handler = watchHandler(awsHost);
