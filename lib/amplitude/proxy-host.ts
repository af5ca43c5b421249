import type { CohortLease } from '../engine/cohort-lease.js';
import type { IndexHost } from '../engine/index-host.js';
import { collectLeftovers } from './leftovers.js';
import { ProxyCohort } from './proxy-cohort.js';
import type { ProxyKeys } from './proxy-keys.js';
import { admission } from './takeover/admit.js';
import { readAdopted } from './takeover/claim.js';
import { prepareProxy } from './takeover/prepare.js';
import { prepareBlob, publish } from './takeover/publish.js';
import { release } from './takeover/release.js';

/** The index of Amplitude's evaluation-proxy. This is the only way in which a refresh reaches the takeover. */
export function proxyHost(keys: ProxyKeys): IndexHost {
  const proxyOf = ({ store, job }: CohortLease): ProxyCohort => new ProxyCohort(store, keys, job.cohort);
  return {
    admission: (store, job) => admission(new ProxyCohort(store, keys, job.cohort), job),
    prepare: (lease) => prepareProxy(lease, proxyOf(lease)),
    readCopy: (lease, record, sink) => readAdopted(lease, proxyOf(lease), record, sink),
    beforeMove: async (lease, version) => {
      await prepareBlob(lease, proxyOf(lease), version);
    },
    publish: (lease, version) => publish(lease, proxyOf(lease), version),
    release: (lease) => release(lease, proxyOf(lease)),
    collectLeftovers: (pass, context) => collectLeftovers(keys, pass, context),
  };
}
