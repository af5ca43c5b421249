import stringWidth from 'string-width';

export interface Column<Row> {
  readonly heading: string;
  readonly align?: 'right';
  readonly cell: (row: Row) => string | undefined;
}

/** Columns that line up, under their headings. */
export function table<Row>(columns: readonly Column<Row>[], rows: readonly Row[]): string[] {
  const cells = [
    columns.map(({ heading }) => heading),
    ...rows.map((row) => columns.map(({ cell }) => cell(row) ?? '-')),
  ];
  const widths = columns.map((_, at) =>
    cells.reduce((most, row) => Math.max(most, stringWidth(row[at]!)), 0),
  );
  const pad = (text: string, at: number): string => {
    const gap = ' '.repeat(widths[at]! - stringWidth(text));
    return columns[at]!.align ? gap + text : text + gap;
  };
  return cells.map((row) => row.map(pad).join('  ').trimEnd());
}
