// Every action goes through one dialog, which shows what it will change and asks why.

import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Action, Ending } from '../../protocol.js';
import { call, events } from '../api.js';
import { type Fields, submitting } from '../parts/inputs.js';
import type { Tone } from '../parts/states.js';
import { useViewer } from '../viewer.js';
import { describeResult } from '../words.js';

/** An action that takes longer goes on without its dialog. */
const PATIENCE_MS = 2500;
const TOAST_MS = 8000;

/** It is made when its button is pressed, so what it shows and what it sends are of the same moment. */
export interface Question {
  readonly title: string;
  readonly verb: string;
  readonly isGrave?: boolean;
  readonly body: ComponentChildren;
  readonly action: (fields: Fields) => Action;
  /** What the toast says afterwards. */
  readonly done: string;
}

interface Toast {
  readonly tone: Tone;
  readonly title: string;
  readonly text?: string | undefined;
}

type Show = (toast: Toast, inPlaceOf?: Toast) => void;

const Asking = createContext<(question: Question) => void>(() => {});

/** A button that only an operator sees. */
export function Ask(props: { question: () => Question; kind?: string; children: string }): VNode | null {
  const ask = useContext(Asking);
  if (!useViewer().mayOperate) return null;
  return (
    <button type="button" class={props.kind} onClick={() => ask(props.question())}>
      {props.children}
    </button>
  );
}

export function Acting({ children }: { children: ComponentChildren }): VNode {
  const [question, setQuestion] = useState<Question>();
  const [toasts, setToasts] = useState<readonly Toast[]>([]);
  const dismiss = (toast: Toast): void => setToasts((all) => all.filter((other) => other !== toast));
  const show: Show = (toast, inPlaceOf) => {
    setToasts((all) => [...all.filter((other) => other !== inPlaceOf), toast]);
    if (toast.tone === 'good') setTimeout(() => dismiss(toast), TOAST_MS);
  };
  return (
    <Asking.Provider value={setQuestion}>
      {children}
      {question && <Dialog question={question} onClose={() => setQuestion(undefined)} show={show} />}
      <div class="toasts" role="status">
        {toasts.map((toast) => (
          <div key={toast} class={`toast ${toast.tone}`}>
            <p>
              <strong>{toast.title}</strong>
              {toast.text}
            </p>
            <button type="button" class="quiet" aria-label="Dismiss" onClick={() => dismiss(toast)}>
              ×
            </button>
          </div>
        ))}
      </div>
    </Asking.Provider>
  );
}

/** Starts an action, and waits for its end in short calls, which a proxy will not cut off. */
export async function perform(action: Action, reason: string): Promise<Ending> {
  const task = await call('act', { action, reason });
  try {
    for (;;) {
      const ending = await call('ending', { task });
      if (ending) return ending;
    }
  } finally {
    events.dispatchEvent(new Event('changed'));
  }
}

function Dialog(props: { question: Question; onClose: () => void; show: Show }): VNode {
  const { title, verb, isGrave, body, action, done } = props.question;
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const [{ isBusy, problem }, setState] = useState<{ isBusy?: boolean; problem?: string }>({});
  useLayoutEffect(() => dialog.current!.showModal(), []);

  async function submit(fields: Fields): Promise<void> {
    if (isBusy) return;
    const element = dialog.current!;
    setState({ isBusy: true });
    const working: Toast = { tone: 'busy', title, text: 'Working…' };
    const impatience = setTimeout(() => {
      element.close();
      props.show(working);
    }, PATIENCE_MS);
    try {
      const ending = await perform(action(fields), fields('reason'));
      element.close();
      if (ending.download)
        Object.assign(document.createElement('a'), { href: ending.download, download: 'ids.csv' }).click();
      props.show(toastOf(done, title, ending), working);
    } catch (error) {
      const { message } = error as Error;
      if (element.open) setState({ problem: message });
      else props.show({ tone: 'bad', title: `${title} failed`, text: message }, working);
    } finally {
      clearTimeout(impatience);
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={props.onClose}>
      <form class="stack" onSubmit={submitting(submit)}>
        <h2 id={heading}>{title}</h2>
        {body}
        <label class="field">
          Reason
          <input name="reason" required maxLength={200} pattern=".*\S.*" autocomplete="off" />
        </label>
        <p class="hint">It is kept with your name. Leave people's ids out of it.</p>
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current!.close()}>
            {isBusy ? 'Close' : 'Cancel'}
          </button>
          <button type="submit" class={isGrave ? 'grave' : 'primary'} aria-disabled={isBusy}>
            {isBusy ? 'Working…' : verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

function toastOf(done: string, title: string, { result, problems = [] }: Ending): Toast {
  if (problems.length > 0) return { tone: 'bad', title: `${title} partly failed`, text: problems.join(' ') };
  const text = result && describeResult(result);
  if (result?.outcome === 'held' || result?.outcome === 'superseded') return { tone: 'warn', title, text };
  if (result?.notFollowed) return { tone: 'bad', title: done, text: [text, ...result.notFollowed].join(' ') };
  if (result?.erased) return { tone: 'warn', title: done, text: `${text} Erased ids were left out.` };
  return { tone: 'good', title: done, text };
}
