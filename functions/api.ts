import { type ApiHandler, keySecretsIn, routesHandler } from '../lib/surfaces/lambda/api.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';

export const handler: ApiHandler = routesHandler(awsHost, keySecretsIn(process.env));
