import { VARIABLES } from '../lib/contract/deployment.js';
import { type ApiHandler, routesHandler } from '../lib/surfaces/lambda/api.js';
import { awsHost } from '../lib/surfaces/lambda/aws-host.js';

export const handler: ApiHandler = routesHandler(
  awsHost,
  `secretsmanager:${process.env[VARIABLES.apiSecret]}`,
);
