import { init } from 'echarts';
import type { MethodRuns } from './compare.js';
import type { Read } from './reader.js';

const WINDOW_MS = 250;

/** The slowest read that fell due in each window, by seconds since the start. */
function slowestByWindow(reads: readonly Read[]): [number, number][] {
  const slowest: number[] = [];
  for (const [due, latency] of reads) {
    const window = Math.max(0, Math.floor((due - reads[0]![0]) / WINDOW_MS));
    slowest[window] = Math.max(slowest[window] ?? 0, latency);
  }
  return slowest.flatMap((latency, window) => [
    [(window * WINDOW_MS) / 1000, Number(latency.toPrecision(3))],
  ]);
}

/** SVG of the reader's latency through each method's last refresh. */
export function plot(results: readonly MethodRuns[]): string {
  const chart = init(null, null, { renderer: 'svg', ssr: true, width: 860, height: 360 });
  chart.setOption({
    animation: false,
    backgroundColor: '#fff',
    color: ['#0072b2', '#d55e00', '#999999', '#009e73', '#cc79a7', '#e69f00', '#56b4e9'],
    title: {
      text: "A reader's latency through one refresh",
      subtext: 'Each line ends when its refresh does',
      left: 8,
      top: 8,
    },
    legend: { top: 12, right: 16 },
    grid: { left: 80, right: 24, top: 72, bottom: 48 },
    xAxis: { type: 'value', name: 'Seconds since the start', nameLocation: 'middle', nameGap: 28 },
    yAxis: {
      type: 'log',
      min: 1,
      name: `Slowest read in ${WINDOW_MS} ms, in ms`,
      nameLocation: 'middle',
      nameGap: 56,
    },
    series: results.map(({ name, runs }, index) => ({
      name,
      type: 'line',
      showSymbol: false,
      z: results.length - index + 2,
      lineStyle: { width: index === 0 ? 2.5 : 1.25 },
      data: slowestByWindow(runs.at(-1)!.reads),
    })),
  });
  const svg = chart.renderToSVGString();
  chart.dispose();
  return svg;
}
