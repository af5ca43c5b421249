import type { IConnectable } from 'aws-cdk-lib/aws-ec2';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Access } from '../../../contract/access.js';

/** Who logs in. */
export type UserKind = Access | 'readWithPassword';

/** Where cohorts are kept: the cache that the construct creates, or the user's own. */
export interface Redis {
  /** Whether functions may connect to any address, because Redis's are not known. */
  readonly isAnywhere: boolean;
  /** Whether there is a login for a read-only user. */
  readonly hasReader: boolean;
  /** Whether it answers a write only once no failover can lose it. */
  readonly isDurable: boolean;
  /** Tells a client where to connect and as whom. It holds no secret. */
  environment(user: UserKind): Record<string, string>;
  grantLogin(grantee: IGrantable, user: UserKind): Grant;
  allowFrom(client: IConnectable): void;
}
