import type { ComponentChildren, VNode } from 'preact';
import { formatCount } from '../../../../contract/figures.js';
import type { Page } from '../../protocol.js';
import { useLinkWith } from '../links.js';

export interface Column<Row> {
  readonly heading: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** The style sheet's classes. On a phone a row wraps: `lead` and `wide` take a line, and `minor` is left out. */
  readonly kind?: string;
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: readonly (Column<Row> | false)[];
  readonly page: Page<Row>;
  /** Keeps the focus with its row while rows come and go. */
  readonly keyOf: (row: Row) => string | number;
}

export function Table<Row>({ label, columns, page, keyOf }: TableProps<Row>): VNode {
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="card table">
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(({ heading, kind }) => (
              <th key={heading} scope="col" class={kind}>
                <span>{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {page.rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ heading, kind, cell }) => (
                <td key={heading} class={kind} data-heading={heading}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {page.pages > 1 && <Pager page={page} />}
    </div>
  );
}

function Pager({ page: { number, pages, total } }: { page: Page<unknown> }): VNode {
  const linkWith = useLinkWith();
  const step = (label: string, page: number): VNode => (
    <a class="button" href={page < 1 || page > pages ? undefined : linkWith({ page })}>
      {label}
    </a>
  );
  return (
    <nav class="pager" aria-label="Pages">
      <p>
        Page {formatCount(number)} of {formatCount(pages)} · {formatCount(total)} in all
      </p>
      {step('Previous', number - 1)}
      {step('Next', number + 1)}
    </nav>
  );
}
