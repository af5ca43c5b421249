// A synthesised template, with the values that CloudFormation would fill in.
import { HOST } from '../../../scripts/servers/ports.js';

export const REGION = 'us-east-1';
export const ACCOUNT = '123456789012';
export const arn = (service, resource) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;

const PSEUDO = {
  'AWS::Partition': 'aws',
  'AWS::Region': REGION,
  'AWS::AccountId': ACCOUNT,
  'AWS::URLSuffix': 'amazonaws.com',
  'AWS::StackId': 'stack',
};

const FUNCTIONS = {
  'Fn::Join': ([glue, parts]) => parts.join(glue),
  'Fn::Split': ([glue, text]) => text.split(glue),
  'Fn::Select': ([index, list]) => list[index],
  'Fn::GetAZs': () => ['a', 'b', 'c'].map((zone) => REGION + zone),
};

/** A resource's `Ref` and attributes. Any that is not listed is its logical id, so that references still match. */
function valuesOf(id, { Type, Properties }) {
  switch (Type) {
    case 'AWS::Lambda::Function': {
      const name = Properties.Description.split(' ')[1];
      return { Ref: name, Arn: arn('lambda', `function:${name}`) };
    }
    case 'AWS::StepFunctions::StateMachine':
      return { Ref: arn('states', `stateMachine:${id}`), Arn: arn('states', `stateMachine:${id}`) };
    case 'AWS::S3::Bucket':
      return { Ref: id.toLowerCase(), Arn: `arn:aws:s3:::${id.toLowerCase()}` };
    case 'AWS::ElastiCache::User':
      return { Arn: arn('elasticache', `user:${Properties.UserId}`) };
    case 'AWS::ElastiCache::ReplicationGroup':
      return { Ref: Properties.ReplicationGroupId, 'ConfigurationEndPoint.Address': HOST };
    default:
      return {};
  }
}

export function resolveTemplate({ Resources, Outputs }) {
  const lookUp = (id, attribute) => PSEUDO[id] ?? valuesOf(id, Resources[id])[attribute] ?? id;
  const resolve = (value) => {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object' || value === null) return value;
    if (value.Ref) return lookUp(value.Ref, 'Ref');
    if (value['Fn::GetAtt']) return lookUp(...value['Fn::GetAtt']);
    if (value['Fn::Sub']) return value['Fn::Sub'].replace(/\$\{(.+?)}/g, (_, name) => lookUp(name, 'Ref'));
    const [key] = Object.keys(value);
    if (key?.startsWith('Fn::')) return FUNCTIONS[key](resolve(value[key]));
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, resolve(inner)]));
  };
  const resources = Object.entries(Resources).map(([id, { Type, Properties = {}, Metadata }]) => ({
    id,
    type: Type,
    ref: lookUp(id, 'Ref'),
    asset: Metadata?.['aws:asset:path'],
    ...resolve(Properties),
  }));
  return {
    outputs: Object.values(resolve(Outputs)),
    /** Each has its properties, and its `id`, `ref` and `asset`. */
    all: (type) => resources.filter((resource) => resource.type === `AWS::${type}`),
  };
}
