// A cohort's history as two plots. Each version gets the same width, as versions may be seconds or weeks apart.

import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { formatCount } from '../../../../contract/figures.js';
import type { Series } from '../../protocol.js';
import { dateOf } from '../words.js';

const HEIGHT = 200;
const DAY_MS = 86_400_000;
const DARK = matchMedia('(prefers-color-scheme: dark)');
const WHOLE_STEPS = Array.from({ length: 9 }, (_, power) => [1, 2, 5].map((one) => one * 10 ** power)).flat();

interface Line {
  readonly label: string;
  /** The style sheet's variable. */
  readonly color: string;
  readonly values: readonly (number | null)[];
}

export function Plots({ series: { times, sizes, added, removed } }: { series: Series }): VNode {
  // A first load would dwarf every later change.
  const joined = added.map((count, at) => (at === 0 && count === sizes[0] ? null : count));
  const changes = [
    { label: 'Joined', color: '--joined', values: joined },
    { label: 'Left', color: '--left', values: removed.map((count) => -count) },
  ];
  return (
    <div class="pair">
      <Plot title="Size" times={times} lines={[{ label: 'Members', color: '--accent', values: sizes }]} />
      <Plot title="Joined and left" times={times} lines={changes} asBars />
    </div>
  );
}

interface PlotProps {
  readonly title: string;
  readonly times: readonly number[];
  readonly lines: readonly Line[];
  readonly asBars?: boolean;
}

function Plot(props: PlotProps): VNode {
  const { title, times, lines } = props;
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = frame.current!;
    const data = [times.map((_, at) => at), ...lines.map(({ values }) => values)] as uPlot.AlignedData;
    const plot = new uPlot(optionsOf(props, element.clientWidth), data, element);
    const sizing = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
    const repaint = (): void => plot.redraw();
    sizing.observe(element);
    DARK.addEventListener('change', repaint);
    return () => {
      sizing.disconnect();
      DARK.removeEventListener('change', repaint);
      plot.destroy();
    };
  }, [times.length, times.at(-1)]);
  return (
    <section class="card padded">
      <h2>{title}</h2>
      <div
        ref={frame}
        class="plot"
        role="img"
        aria-label={`${title}, by version. History has the figures.`}
      />
    </section>
  );
}

function optionsOf({ times, lines, asBars }: PlotProps, width: number): uPlot.Options {
  const style = getComputedStyle(document.body);
  const colorOf =
    (name: string, alpha = '') =>
    (): string =>
      style.getPropertyValue(name).trim() + alpha;
  const axis = {
    stroke: colorOf('--dim'),
    font: `12px ${style.fontFamily}`,
    ticks: { show: false },
    incrs: WHOLE_STEPS,
  };
  const ticks = tickFormatFor(times.at(-1)! - times[0]!);
  const widest = formatCount(
    Math.max(...lines.flatMap(({ values }) => values.map((count) => Math.abs(count ?? 0)))),
  );
  const last = times.length - 1;
  return {
    width,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    cursor: { y: false, sync: { key: 'history' }, drag: { x: false }, points: { show: !asBars } },
    legend: { markers: { width: 0, fill: (_, at) => `var(${lines[at - 1]?.color})` } },
    scales: { x: { time: false, range: asBars ? [-0.5, last + 0.5] : [0, last] } },
    axes: [
      {
        ...axis,
        size: 32,
        gap: 10,
        space: 90,
        grid: { show: false },
        values: (_, all) => all.map((at) => ticks.format(times[at])),
      },
      {
        ...axis,
        size: 20 + 7 * widest.length,
        grid: { stroke: colorOf('--line'), width: 1 },
        values: (_, all) => all.map((count) => formatCount(Math.abs(count))),
      },
    ],
    // Away from the pointer, the legend shows the newest version.
    series: [
      { label: 'Time', value: (_, __, ___, at) => dateOf(times[at ?? last]!) },
      ...lines.map(
        ({ label, color, values }): uPlot.Series => ({
          label,
          stroke: colorOf(color),
          fill: colorOf(color, asBars ? '' : '1a'),
          width: asBars ? 0 : 2,
          points: { show: false },
          value: (_, __, ___, at) => formatCount(Math.abs(values[at ?? last] ?? 0)),
          ...(asBars && { paths: uPlot.paths.bars!({ size: [0.7, 24, 1] }) }),
        }),
      ),
    ],
  };
}

function tickFormatFor(spanMs: number): Intl.DateTimeFormat {
  if (spanMs > 5 * DAY_MS) return new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
  return new Intl.DateTimeFormat(undefined, {
    weekday: spanMs > DAY_MS / 2 ? 'short' : undefined,
    hour: '2-digit',
    minute: '2-digit',
    second: spanMs < 600_000 ? '2-digit' : undefined,
    hourCycle: 'h23',
  });
}
