// Small ways to show one fact.

import type { ComponentChildren, VNode } from 'preact';
import { formatCount } from '../../../../contract/figures.js';
import { type CohortState, type CohortStatus, isFailing } from '../../../../contract/status.js';
import { cohortLink } from '../links.js';
import { ageOf, dateOf } from '../words.js';
import type { Tone } from './states.js';

const TONES: Readonly<Record<CohortState, Tone>> = {
  failed: 'bad',
  held: 'warn',
  loading: 'busy',
  paused: 'plain',
  'never loaded': 'plain',
  empty: 'plain',
  live: 'good',
};

const PHASES: Readonly<Record<string, string>> = {
  planning: 'Planning',
  queued: 'Waiting its turn',
  reading: 'Reading',
  scanning: 'Scanning',
  checking: 'Comparing',
  applying: 'Applying',
};

export function Badge({ tone, children }: { tone: Tone; children: string }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A cohort with any trouble is not called live. */
export function State({ status }: { status: CohortStatus }): VNode {
  const { state, deleted, stale, drift, erasure } = status;
  const troubles = [stale && 'stale', drift && 'drifted', erasure && 'erasing'].filter(
    (trouble) => typeof trouble === 'string',
  );
  return (
    <span class="badges">
      {(state !== 'live' || troubles.length === 0) && (
        <Badge tone={isFailing(status) ? 'bad' : TONES[state]}>{deleted ? 'deleted' : state}</Badge>
      )}
      {troubles.map((trouble) => (
        <Badge key={trouble} tone="warn">
          {trouble}
        </Badge>
      ))}
    </span>
  );
}

export function Progress({ running }: { running: NonNullable<CohortStatus['running']> }): VNode {
  const { phase, percent } = running;
  return (
    <label class="progress">
      {PHASES[phase] ?? phase}
      {percent ? ` ${percent}%` : '…'}
      <progress max={100} value={percent ?? 0} />
    </label>
  );
}

export function Ago({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={dateOf(time)}>
      {ageOf(time)}
    </time>
  );
}

export function When({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={time}>
      {dateOf(time)}
    </time>
  );
}

export function Change({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="change">
      <span class={added ? 'joined' : 'dim'}>+{formatCount(added)}</span>{' '}
      <span class={removed ? 'left' : 'dim'}>−{formatCount(removed)}</span>
    </span>
  );
}

export function CohortName({ cohort }: { cohort: string }): VNode {
  return (
    <a class="name" href={cohortLink(cohort)}>
      {cohort}
    </a>
  );
}

export function Tile(props: {
  label: string;
  value: ComponentChildren;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="tile">
      <dt>{props.label}</dt>
      <dd class="value">{props.value}</dd>
      <dd>{props.children}</dd>
    </div>
  );
}

/** Leaves out what is not known. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, fact]) => fact)
        .map(([label, fact]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{fact}</dd>
          </div>
        ))}
    </dl>
  );
}

/** A change of under 5% does not fill the height, so a steady cohort looks steady. */
export function Trend({ sizes }: { sizes: readonly number[] }): VNode | null {
  if (sizes.length < 2) return null;
  const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  const range = Math.max(most - least, most / 20, 1);
  const points = sizes.map(
    (size, at) => `${2 + (92 * at) / (sizes.length - 1)},${12 - (20 * (size - (least + most) / 2)) / range}`,
  );
  const label = `From ${formatCount(sizes[0]!)} to ${formatCount(sizes.at(-1)!)} members in ${sizes.length} versions`;
  return (
    <svg class="trend" viewBox="0 0 96 24" role="img">
      <title>{label}</title>
      <polyline points={points.join(' ')} />
    </svg>
  );
}
