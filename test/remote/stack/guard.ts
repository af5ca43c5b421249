// Decides, from the template alone, what a function or a role may do and reach.

const ANYWHERE = '0.0.0.0/0';
const HTTPS = 443;

function fits(patterns, text) {
  return [patterns].flat().some((pattern) => {
    const escaped = pattern.replace(/[^\w*?]/g, '\\$&');
    return new RegExp(`^${escaped.replaceAll('*', '.*').replaceAll('?', '.')}$`, 's').test(text);
  });
}

const covers = ({ IpProtocol, FromPort, ToPort }, port) =>
  IpProtocol === '-1' || (IpProtocol === 'tcp' && FromPort <= port && port <= ToPort);

export class Guard {
  /** One line for each call that was refused. */
  refusals = [];
  /** `<caller> <action>` for each that was allowed. */
  used = new Set();
  #template;
  #withheld = new Set();

  constructor(template) {
    this.#template = template;
  }

  /** Takes an action away from a function, until the result is disposed of. */
  withhold(caller, action) {
    const entry = `${caller} ${action}`;
    this.#withheld.add(entry);
    return { [Symbol.dispose]: () => this.#withheld.delete(entry) };
  }

  /** The caller is a function's name or a role's logical id. */
  allows(caller, action, resource) {
    const effects = this.statementsOf(caller)
      .filter(({ Action, Resource }) => fits(Action, action) && fits(Resource, resource))
      // No condition is worked out, so none may help a call through.
      .flatMap(({ Effect, Condition }) => (Effect === 'Allow' && Condition ? [] : [Effect]));
    const entry = `${caller} ${action}`;
    if (!effects.includes('Allow') || effects.includes('Deny') || this.#withheld.has(entry))
      return this.#refuse(`${caller} may not ${action} on ${resource}`);
    this.used.add(entry);
    return true;
  }

  statementsOf(caller) {
    const role = this.#function(caller)?.Role ?? caller;
    return [...this.#template.all('IAM::Policy'), ...this.#template.all('IAM::ManagedPolicy')]
      .filter(({ Roles }) => Roles?.includes(role))
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
  }

  reachesService(caller, service) {
    const groups = this.#function(caller)?.VpcConfig?.SecurityGroupIds;
    if (!groups) return true;
    const endpoint = this.#template
      .all('EC2::VPCEndpoint')
      .find(({ ServiceName }) => ServiceName.endsWith(`.${service}`));
    const hasRoute = endpoint || this.#template.all('EC2::NatGateway').length > 0;
    return (
      (hasRoute && this.#connects(groups, endpoint?.SecurityGroupIds, HTTPS)) ||
      this.#refuse(`${caller} cannot reach ${service}`)
    );
  }

  reachesCache(caller) {
    const [{ SecurityGroupIds, Port }] = this.#template.all('ElastiCache::ReplicationGroup');
    const groups = this.#function(caller).VpcConfig?.SecurityGroupIds ?? [];
    return this.#connects(groups, SecurityGroupIds, Port) || this.#refuse(`${caller} cannot reach the cache`);
  }

  /** A gateway has no groups, and so takes whatever is let out. */
  #connects(from, to, port) {
    const leaves = this.#rules(from, 'Egress', port).some(
      (rule) => rule.CidrIp === ANYWHERE || to?.includes(rule.DestinationSecurityGroupId),
    );
    const enters = (rule) => rule.CidrIp || from.includes(rule.SourceSecurityGroupId);
    return leaves && (!to || this.#rules(to, 'Ingress', port).some(enters));
  }

  #rules(groups, direction, port) {
    const inline = this.#template
      .all('EC2::SecurityGroup')
      .flatMap((group) => (groups.includes(group.id) && group[`SecurityGroup${direction}`]) || []);
    const apart = this.#template
      .all(`EC2::SecurityGroup${direction}`)
      .filter(({ GroupId }) => groups.includes(GroupId));
    return [...inline, ...apart].filter((rule) => covers(rule, port));
  }

  #function(name) {
    return this.#template.all('Lambda::Function').find(({ ref }) => ref === name);
  }

  #refuse(line) {
    this.refusals.push(line);
    return false;
  }
}
