import { awsHost } from '../lib/surfaces/lambda/aws-host.js';
import type { Handler } from '../lib/surfaces/lambda/handler.js';
import { listenHandler } from '../lib/surfaces/lambda/listen.js';

export const handler: Handler = listenHandler(awsHost);
