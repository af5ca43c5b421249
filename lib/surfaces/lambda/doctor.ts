import { VARIABLES } from '../../contract/deployment.js';
import { type DoctorCall, doctorCallSchema, type Finding } from '../../contract/doctor.js';
import { parseInput } from '../../contract/parse.js';
import { endpointFrom } from '../../login/environment.js';
import { examineRedis } from '../doctor/redis.js';
import type { Handler } from './handler.js';
import type { HandlerHost } from './host.js';

type CallOf<Kind> = Extract<DoctorCall, { doctor: Kind }>;

/** Answers one of `doctor`'s calls with the function's own role and network, even when Redis is out of reach. */
export function withDoctor<Kind extends DoctorCall['doctor']>(
  kind: Kind,
  examine: (call: CallOf<Kind>) => Promise<Finding[]>,
  handler: Handler,
): Handler {
  return async (event, invocation) =>
    (event as Partial<DoctorCall> | null)?.doctor === kind
      ? examine(parseInput(doctorCallSchema, event, "The doctor's call") as CallOf<Kind>)
      : handler(event, invocation);
}

export async function examineDeployedRedis(host: HandlerHost): Promise<Finding[]> {
  const reader = process.env[VARIABLES.readerLogin];
  return examineRedis(await host.location(), reader ? endpointFrom(JSON.parse(reader)) : undefined);
}
