// Calls to the console's server, and the session that they carry.

import { useEffect, useState } from 'preact/hooks';
import type { CallName, Inputs, Replies } from '../protocol.js';

/** Not a cookie, which a browser would also give to every other port of this host. */
const SESSION = 'cohort-sync session';

/** `changed` has every open view read again. */
export const events = new EventTarget();

export function hasSession(): boolean {
  return localStorage.getItem(SESSION) !== null;
}

export async function logIn(key: string): Promise<void> {
  setSession(await post<string>('logIn', { key }));
}

export async function logOut(): Promise<void> {
  await post('logOut', {}).catch(() => {});
  setSession(undefined);
}

export function call<Name extends CallName>(name: Name, input: Inputs[Name]): Promise<Replies[Name]> {
  return post(name, input);
}

export interface Loaded<Reply> {
  /** The last answer. It stays while the next is on its way, and when that fails. */
  readonly data?: Reply | undefined;
  readonly error?: Error | undefined;
}

/** Calls now, after each action, and every so often while the page is in sight. */
export function useCall<Name extends CallName>(
  name: Name,
  input: Inputs[Name],
  everyMs?: number,
): Loaded<Replies[Name]> {
  const [loaded, setLoaded] = useState<Loaded<Replies[Name]>>({});
  useEffect(() => {
    const ended = new AbortController();
    let [latest, timer] = [0, 0];
    const load = async (): Promise<void> => {
      clearTimeout(timer);
      const turn = ++latest;
      const next: typeof loaded = await call(name, input).then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (ended.signal.aborted || turn !== latest) return;
      setLoaded((before) => ({ ...before, ...next }));
      if (everyMs) timer = window.setTimeout(loadIfSeen, everyMs);
    };
    const loadIfSeen = (): void => void (document.hidden || load());
    events.addEventListener('changed', () => void load(), { signal: ended.signal });
    if (everyMs) document.addEventListener('visibilitychange', loadIfSeen, { signal: ended.signal });
    void load();
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [name, JSON.stringify(input), everyMs]);
  return loaded;
}

async function post<Reply>(name: string, input: unknown): Promise<Reply> {
  const session = localStorage.getItem(SESSION);
  const response = await fetch(`/api/${name}`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', ...(session && { Authorization: `Bearer ${session}` }) },
    body: JSON.stringify(input),
  }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (response?.ok && body !== undefined) return body;
  if (response?.status === 401 && name !== 'logIn' && session === localStorage.getItem(SESSION))
    setSession(undefined);
  throw Object.assign(new Error('The console does not answer. Check that it is still running.'), body);
}

function setSession(session: string | undefined): void {
  if (session) localStorage.setItem(SESSION, session);
  else localStorage.removeItem(SESSION);
  events.dispatchEvent(new Event('session'));
}
