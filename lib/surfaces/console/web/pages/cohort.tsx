import type { VNode } from 'preact';
import { useLocation } from 'preact-iso/router';
import type { CohortStatus } from '../../../../contract/status.js';
import { Ask } from '../acting/acting.js';
import { download, pause, pin, refresh, resume } from '../acting/questions.js';
import { useCall } from '../api.js';
import { cohortLink, useTitle } from '../links.js';
import { State } from '../parts/figures.js';
import { Choices } from '../parts/inputs.js';
import { Age, Awaited, Empty } from '../parts/states.js';
import { ActivityList } from './activity.js';
import { History } from './history.js';
import { Notices } from './notices.js';
import { Overview } from './overview.js';
import { Pins } from './pins.js';

const TABS = { overview: 'Overview', history: 'History', pins: 'Pins', activity: 'Activity' };

export function CohortPage({ cohort }: { cohort: string }): VNode {
  useTitle(cohort);
  return (
    <Awaited loaded={useCall('status', { cohort }, 1000)}>
      {({ status, ageSeconds }) =>
        status.state === 'never loaded' && !status.groupType ? (
          <Empty title={`There is no cohort named ${cohort}`}>
            <a href="/">Look for it in the list.</a>
          </Empty>
        ) : (
          <>
            <Heading status={status} />
            <Age seconds={ageSeconds} />
            <Notices status={status} />
            <Tabs status={status} />
          </>
        )
      }
    </Awaited>
  );
}

function Heading({ status }: { status: CohortStatus }): VNode {
  const { cohort, description, definition, formula, paused, digest } = status;
  return (
    <div class="heading">
      <div>
        <div class="title">
          <h1>{cohort}</h1>
          <State status={status} />
        </div>
        {description && <p class="dim">{description}</p>}
      </div>
      <div class="buttons">
        {(definition?.source || formula) && <Ask question={() => refresh(status)}>Refresh</Ask>}
        <Ask question={() => (paused ? resume : pause)(status)}>{paused ? 'Resume' : 'Pause'}</Ask>
        {digest && <Ask question={() => pin({ cohort })}>Pin</Ask>}
        {digest && <Ask question={() => download(status)}>Download</Ask>}
      </div>
    </div>
  );
}

function Tabs({ status }: { status: CohortStatus }): VNode {
  const { tab: asked = '' } = useLocation().query;
  const tab = Object.hasOwn(TABS, asked) ? asked : 'overview';
  const links = Object.entries(TABS).map(([name, label]) => ({
    label,
    href: cohortLink(status.cohort, name === 'overview' ? undefined : name),
    isCurrent: name === tab,
    count: name === 'pins' ? status.pins?.count : undefined,
  }));
  return (
    <>
      <Choices label="This cohort" kind="tabs" links={links} />
      {tab === 'overview' && <Overview status={status} />}
      {tab === 'history' && <History status={status} />}
      {tab === 'pins' && <Pins status={status} />}
      {tab === 'activity' && <ActivityList cohort={status.cohort} />}
    </>
  );
}
