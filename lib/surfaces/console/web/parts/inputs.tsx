import type { TargetedSubmitEvent, VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import { useCall } from '../api.js';

/** A form's fields. One that it lacks is empty. */
export type Fields = (name: string) => string;

export function fieldsOf(form: HTMLFormElement): Fields {
  const data = new FormData(form);
  return (name) => (data.get(name) as string | null) ?? '';
}

/** For `onSubmit`. The browser itself would put the fields in the URL. */
export function submitting(
  use: (fields: Fields) => unknown,
): (event: TargetedSubmitEvent<HTMLFormElement>) => void {
  return (event) => {
    event.preventDefault();
    use(fieldsOf(event.currentTarget));
  };
}

/** For an id or a name, which the browser must neither correct nor remember. */
export const VERBATIM = { autocomplete: 'off', autocapitalize: 'off', spellcheck: false } as const;

export function Search(props: { label: string; value: string; onChange: (text: string) => void }): VNode {
  return (
    <input
      {...VERBATIM}
      type="search"
      aria-label={props.label}
      placeholder={props.label}
      value={props.value}
      onInput={(event) => props.onChange(event.currentTarget.value)}
    />
  );
}

/** Suggests cohorts as one types. */
export function CohortInput({ label, initial = '' }: { label: string; initial?: string | undefined }): VNode {
  const [search, setSearch] = useState(initial);
  const list = useId();
  const { data } = useCall('cohorts', { search });
  return (
    <label class="field">
      {label}
      <input
        {...VERBATIM}
        name="cohort"
        required
        list={list}
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <datalist id={list}>
        {data?.page.rows.map(({ cohort }) => (
          <option key={cohort} value={cohort} />
        ))}
      </datalist>
    </label>
  );
}

/** Links of which one is the current view. */
export function Choices(props: { label: string; kind: 'tabs' | 'chips'; links: readonly Choice[] }): VNode {
  return (
    <nav class={props.kind} aria-label={props.label}>
      {props.links.map(({ label, href, isCurrent, count }) => (
        <a key={label} href={href} aria-current={isCurrent ? 'page' : undefined}>
          {label}
          {count ? <span class="count"> {count.toLocaleString('en-US')}</span> : null}
        </a>
      ))}
    </nav>
  );
}

interface Choice {
  readonly label: string;
  readonly href: string;
  readonly isCurrent: boolean;
  readonly count?: number | undefined;
}
