// Takes the product's connections off their sockets, and onto the simulated network.
import { type Argument, type Pipeline, Primary, Scripts } from '../product.js';
import type { Link, Network } from './network.js';
import { scriptOnVirtualClock } from './server-time.js';

export function replaceSeam(network: () => Network): void {
  const links = new WeakMap<Primary, Link>();
  const linkOf = (primary: Primary): Link =>
    links.get(primary) ?? links.set(primary, network().link(primary.address)).get(primary)!;

  Object.defineProperty(Primary.prototype, 'clustered', { get: () => network().isCluster });
  Object.assign(Primary.prototype, {
    async connect(this: Primary) {
      linkOf(this);
    },
    call(this: Primary, name: string, ...args: Argument[]) {
      return network().call(linkOf(this), name, args);
    },
    pipeline(this: Primary, pipeline: Pipeline) {
      return network().pipeline(linkOf(this), pipeline);
    },
    waitForReplicas(this: Primary) {
      return network().call(linkOf(this), 'wait', []);
    },
    close(this: Primary) {
      linkOf(this).isClosed = true;
    },
  });

  // oxlint-disable-next-line typescript/unbound-method -- it is called with its own `this`
  const { source } = Scripts.prototype;
  const rewritten = new Map<string, string>();
  Scripts.prototype.source = function (this: Scripts<string>, name: string) {
    const text = source.call(this, name);
    return rewritten.get(text) ?? rewritten.set(text, scriptOnVirtualClock(text)).get(text)!;
  };
}
