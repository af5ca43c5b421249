import { formatCount, sum } from '../../contract/figures.js';
import type { HistoryEntry } from '../../history/schema.js';
import { type Column, table } from './table.js';

const BARS = '▁▂▃▄▅▆▇█';
const PLOT_WIDTH = 60;

const COLUMNS: readonly Column<HistoryEntry>[] = [
  { heading: 'VERSION', cell: ({ version, inReach }) => `${version}${inReach ? ' *' : ''}` },
  { heading: 'TIME', cell: ({ time }) => time.replace(/\.\d+/, '') },
  { heading: 'ACTION', cell: ({ action }) => action },
  { heading: 'MEMBERS', align: 'right', cell: ({ size }) => formatCount(size) },
  { heading: 'ADDED', align: 'right', cell: ({ added }) => formatCount(added) },
  { heading: 'REMOVED', align: 'right', cell: ({ removed }) => formatCount(removed) },
  { heading: 'SOURCE', cell: ({ source }) => source ?? undefined },
];

/** Of entries that are newest first. */
export function describeHistory(entries: readonly HistoryEntry[], withPlot: boolean): string[] {
  if (entries.length === 0) return ['No history yet. It begins with the next change of this cohort.'];
  return [
    ...table(COLUMNS, entries),
    '',
    '* In reach: changes --since and rollback --to can go back to it.',
    ...(withPlot && entries.length > 1 ? plot(entries.map(({ size }) => size).reverse()) : []),
  ];
}

/** Where a bar stands for several versions, it shows the one furthest from the average, so that no dip is hidden. */
function plot(sizes: readonly number[]): string[] {
  const [least, most, average] = [Math.min(...sizes), Math.max(...sizes), sum(sizes) / sizes.length];
  const step = Math.ceil(sizes.length / PLOT_WIDTH);
  const bars = Array.from({ length: Math.ceil(sizes.length / step) }, (_, bar) => {
    const [size = 0] = sizes
      .slice(bar * step, (bar + 1) * step)
      .sort((a, b) => Math.abs(b - average) - Math.abs(a - average));
    return BARS[Math.round(((size - least) / (most - least || 1)) * (BARS.length - 1))];
  });
  return ['', `Members, oldest first: ${bars.join('')}  (${formatCount(least)} to ${formatCount(most)})`];
}
