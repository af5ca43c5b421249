// What stands in for content that is on its way, absent or out of reach.

import type { ComponentChildren, VNode } from 'preact';
import { events, type Loaded } from '../api.js';
import { spanOf } from '../words.js';

const OLD_SECONDS = 30;

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'plain';

interface Titled {
  readonly title: string;
  readonly children?: ComponentChildren;
}

export function Notice(props: Titled & { tone: Tone; action?: ComponentChildren }): VNode {
  return (
    <section class={`notice ${props.tone}`} role={props.tone === 'bad' ? 'alert' : undefined}>
      <div>
        <h2>{props.title}</h2>
        {props.children}
      </div>
      {props.action}
    </section>
  );
}

export function Empty({ title, children }: Titled): VNode {
  return (
    <div class="empty card">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Awaited<Reply>(props: { loaded: Loaded<Reply>; children: (data: Reply) => VNode }): VNode {
  const { data, error } = props.loaded;
  return (
    <>
      {error && <Failure error={error} hasOlder={data !== undefined} />}
      {data !== undefined && <div class={error ? 'stack outdated' : 'stack'}>{props.children(data)}</div>}
      {data === undefined && !error && (
        <p class="loading" role="status">
          Loading…
        </p>
      )}
    </>
  );
}

function Failure({ error, hasOlder }: { error: Error; hasOlder: boolean }): VNode {
  const retry = (
    <button type="button" onClick={() => events.dispatchEvent(new Event('changed'))}>
      Try again
    </button>
  );
  const title = error.name === 'RedisUnavailable' ? 'Redis does not answer' : 'This cannot be shown';
  return (
    <Notice tone="bad" title={title} action={retry}>
      <p>{error.message}</p>
      {hasOlder && <p>What you see below was read earlier, and may be out of date.</p>}
    </Notice>
  );
}

/** For a reading that the server gave while it waits for a newer one. */
export function Age({ seconds }: { seconds: number }): VNode | null {
  if (seconds < OLD_SECONDS) return null;
  return <Notice tone="plain" title={`This was read ${spanOf(seconds)} ago. Waiting for a newer reading…`} />;
}
