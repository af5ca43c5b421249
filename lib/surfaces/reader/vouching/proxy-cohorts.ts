// Whether Amplitude's evaluation-proxy answers for a cohort that is not ours.
import { LRUCache } from 'lru-cache';
import { ProxyKeys } from '../../../amplitude/proxy-keys.js';
import { quoted } from '../../../contract/errors.js';
import { command } from '../../../redis/commands.js';
import type { ReadStore } from '../../../store/store.js';
import { unknownMessage } from './listing.js';
import { Watch } from './watch.js';

const MAX_COHORTS = 10_000;

export class ProxyCohorts {
  readonly #hasAny = new Watch(
    async (store) => Number(await store.redis.call(command('exists', descriptionsOf(store)))) === 1,
  );
  /** A cohort that was found is not asked for again while the proxy has any. */
  readonly #has = new LRUCache<string, Watch<boolean>>({ max: MAX_COHORTS });

  /** Its commands are sent before it returns. */
  async doubtAbout(store: ReadStore, cohort: string | undefined): Promise<string | undefined> {
    const [hasAny, has] = await Promise.all([
      isSo(store, this.#hasAny),
      cohort === undefined || this.#has.get(cohort)?.value || isSo(store, this.#watchOf(cohort)),
    ]);
    if (hasAny) return has ? undefined : unknownMessage(cohort!);
    this.#has.clear();
    const { project, prefix } = store.keys.hostedIndex!.layout;
    return (
      `The proxy has no cohort in project ${project} under the prefix ${quoted(prefix)}, or Redis has lost its ` +
      'data. Check the project, the prefix and the address.'
    );
  }

  #watchOf(cohort: string): Watch<boolean> {
    const watch =
      this.#has.get(cohort) ??
      new Watch(
        async (store) => (await store.redis.call(command('hget', descriptionsOf(store), cohort))) !== null,
      );
    this.#has.set(cohort, watch);
    return watch;
  }
}

async function isSo(store: ReadStore, watch: Watch<boolean>): Promise<boolean> {
  if (!(await watch.current(store)).value) await watch.again(store);
  return watch.value!;
}

function descriptionsOf({ keys }: ReadStore): string {
  return new ProxyKeys(keys.hostedIndex!.layout).descriptions;
}
