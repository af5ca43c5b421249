import { proxyHost } from '../../amplitude/proxy-host.js';
import { ProxyKeys } from '../../amplitude/proxy-keys.js';
import { type IndexHost, NATIVE_INDEX } from '../../engine/index-host.js';
import type { StoreLocation } from '../../store/store.js';

export function indexHostAt({ hostedIndex }: StoreLocation): IndexHost {
  return hostedIndex instanceof ProxyKeys ? proxyHost(hostedIndex) : NATIVE_INDEX;
}
