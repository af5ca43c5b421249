import type { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { SignatureV4 } from '../../login/aws-sdk.js';

const ANSWER_MS = 3000;
const BODY = 'Action=GetCallerIdentity&Version=2011-06-15';

/**
 * The ARN of whoever a client acts as, or undefined if STS does not say. STS is asked beside `endpoint`, where that
 * client has found CloudFormation, so it follows the same settings. The call needs no permission.
 */
export async function readIdentity(
  { config }: CloudFormationClient,
  endpoint: URL,
): Promise<string | undefined> {
  const url = new URL(process.env.AWS_ENDPOINT_URL_STS || endpoint);
  url.hostname = url.hostname.replace(/^cloudformation\b/, 'sts');
  const { credentials, region, sha256 } = config;
  try {
    const { headers } = await new SignatureV4({ service: 'sts', credentials, region, sha256 }).sign({
      method: 'POST',
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      headers: { host: url.host, 'content-type': 'application/x-www-form-urlencoded' },
      body: BODY,
    });
    const reply = await fetch(url, {
      method: 'POST',
      headers,
      body: BODY,
      signal: AbortSignal.timeout(ANSWER_MS),
    });
    return /<Arn>([^<]{1,300})<\/Arn>/.exec(await reply.text())?.[1];
  } catch {
    return undefined;
  }
}
