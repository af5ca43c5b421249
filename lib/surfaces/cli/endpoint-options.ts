import type { Command } from 'commander';
import { VARIABLES } from '../../contract/deployment.js';
import type { Environment } from '../../login/environment.js';
import type { CommonOptions } from './options.js';

const LOGINS = ['redisIamCache', 'redisSecret'] as const;

/** The variables that name the server of `--redis`, and its login. */
export function redisEnvironmentOf(command: Command): Environment {
  const options = command.optsWithGlobals<CommonOptions>();
  const typed = LOGINS.filter((name) => command.getOptionValueSourceWithGlobals(name) === 'cli');
  // The variables' login belongs to the variables' server, and is never sent to another.
  const isOtherServer = (process.env[VARIABLES.redis] || options.redis) !== options.redis;
  const chosen = typed.length > 0 || isOtherServer ? typed : LOGINS;
  return {
    ...process.env,
    [VARIABLES.redis]: options.redis,
    ...Object.fromEntries(
      LOGINS.map((name) => [VARIABLES[name], chosen.includes(name) ? options[name] : undefined]),
    ),
  };
}
