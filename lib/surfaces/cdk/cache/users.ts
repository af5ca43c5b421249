import { ArnFormat, Lazy, Stack } from 'aws-cdk-lib';
import { type CfnSubnetGroup, CfnUser, CfnUserGroup } from 'aws-cdk-lib/aws-elasticache';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { accessString } from '../../../contract/access.js';
import type { Network } from '../network.js';
import type { UserKind } from './redis.js';

/** Each user's construct id, and the end of its name. ElastiCache allows an id 40 characters. */
const NAMES: Readonly<Record<UserKind, readonly [id: string, ending: string]>> = {
  write: ['Writer', 'writer'],
  read: ['Reader', 'reader'],
  request: ['Requester', 'request'],
  consume: ['Consumer', 'consume'],
  readWithPassword: ['PasswordReader', 'pwreader'],
};

interface User {
  readonly resource: CfnUser;
  /** Absent for a user who logs in with IAM. */
  readonly secret: Secret | undefined;
}

interface UsersProps {
  readonly name: string;
  readonly prefix: string;
  readonly network: Network;
  readonly subnets: CfnSubnetGroup;
}

/** The users of the created cache. Each is created when it is first asked for. */
export class Users {
  readonly group: CfnUserGroup;
  readonly #scope: Construct;
  readonly #props: UsersProps;
  readonly #users = new Map<UserKind, User>();

  constructor(scope: Construct, props: UsersProps) {
    this.#scope = scope;
    this.#props = props;
    this.group = new CfnUserGroup(scope, 'Users', {
      engine: 'valkey',
      userGroupId: props.name,
      userIds: Lazy.list({ produce: () => Array.from(this.#users.values(), ({ resource }) => resource.ref) }),
    });
  }

  get(kind: UserKind): User {
    const user = this.#users.get(kind) ?? this.#create(kind);
    this.#users.set(kind, user);
    return user;
  }

  #create(kind: UserKind): User {
    const [id, ending] = NAMES[kind];
    const name = `${this.#props.name}-${ending}`;
    const secret = kind === 'readWithPassword' ? this.#secretOf(name) : undefined;
    const resource = new CfnUser(this.#scope, id, {
      engine: 'valkey',
      userId: name,
      userName: name,
      accessString: accessString(kind === 'readWithPassword' ? 'read' : kind, this.#props.prefix),
      // The template holds only a reference, which CloudFormation resolves.
      authenticationMode: secret
        ? { Type: 'password', Passwords: [secret.secretValueFromJson('password').unsafeUnwrap()] }
        : { Type: 'iam' },
    });
    // In a new account, a user cannot be created until something else has made ElastiCache's service-linked role.
    resource.node.addDependency(this.#props.subnets);
    return { resource, secret };
  }

  #secretOf(username: string): Secret {
    this.#props.network.allowSecrets();
    return new Secret(this.#scope, 'ReaderSecret', {
      description: 'cohort-sync: the user name and the password of a reader that cannot log in with IAM',
      generateSecretString: {
        secretStringTemplate: JSON.stringify({ username }),
        generateStringKey: 'password',
        passwordLength: 48,
        // ElastiCache refuses some punctuation, and a URL would need the rest encoded.
        excludePunctuation: true,
      },
    });
  }
}

/** Lets a role log in with IAM to a replication group of this account and region, as one user. */
export function grantConnect(scope: Construct, grantee: IGrantable, cache: string, userArn: string): Grant {
  const resourceArns = [elastiCacheArn(scope, 'replicationgroup', cache), userArn];
  return Grant.addToPrincipal({ grantee, actions: ['elasticache:Connect'], resourceArns });
}

export function elastiCacheArn(scope: Construct, resource: string, resourceName: string): string {
  const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
  return Stack.of(scope).formatArn({ service: 'elasticache', resource, resourceName, arnFormat });
}
