import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { findLambdaNode, findRuntimeClient } from '../programs.js';
import type { Requirement } from './install.js';

const otherwise = process.env.CI ? undefined : 'Until then, the stack is not run as Lambda would run it.';

/** The client has an addon. Node's own headers are named, so that node-gyp downloads none. */
function compileClient(): string {
  const node = findLambdaNode();
  const home = node ? join(realpathSync(node), '../..') : '<the folder of Node 24>';
  const settings = `PATH="${home}/bin:$PATH" CPATH="${home}/include" npm_config_nodedir="${home}"`;
  return `${settings} npm install --prefix ./.tools/aws-lambda-ric --no-audit --no-fund aws-lambda-ric@4.0.2`;
}

/** What it takes to run the functions as Lambda does. Only the full tests need it. */
export const LAMBDA_RUNTIME: readonly Requirement[] = [
  { name: 'Node 24', isMet: () => findLambdaNode() !== undefined, conda: ['nodejs=24'], otherwise },
  {
    name: "Lambda's runtime client, which builds on Linux with cmake, make and g++,",
    isMet: () => findRuntimeClient() !== undefined,
    own: () => ({ manager: 'npm', line: compileClient() }),
    otherwise,
  },
];
