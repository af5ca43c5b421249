import { render, type VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { LocationProvider, useLocation } from 'preact-iso/router';
import { Acting } from './acting/acting.js';
import { events, hasSession, logIn, logOut, useCall } from './api.js';
import { ActivityPage } from './pages/activity.js';
import { CohortPage } from './pages/cohort.js';
import { CohortsPage } from './pages/cohorts.js';
import { LoginPage } from './pages/login.js';
import { PersonPage } from './pages/person.js';
import { Awaited, Empty } from './parts/states.js';
import { useViewer, ViewerContext } from './viewer.js';

const SECTIONS = { '/': 'Cohorts', '/person': 'Find a person', '/activity': 'Activity' };

function Console(): VNode {
  const [isIn, setIsIn] = useState(hasSession);
  useLayoutEffect(() => events.addEventListener('session', () => setIsIn(hasSession())), []);
  return isIn ? <LoggedIn /> : <LoginPage />;
}

function LoggedIn(): VNode {
  return (
    <Awaited loaded={useCall('viewer', {})}>
      {(viewer) => (
        <ViewerContext.Provider value={viewer}>
          <LocationProvider>
            <Acting>
              <Header />
              <Main />
            </Acting>
          </LocationProvider>
        </ViewerContext.Provider>
      )}
    </Awaited>
  );
}

function Header(): VNode {
  const { path } = useLocation();
  const { name, mayOperate, place } = useViewer();
  const section = path === '/cohort' ? '/' : path;
  return (
    <header class="top">
      <a class="brand" href="/">
        <img src="/assets/icon.svg" alt="" />
        cohort-sync
      </a>
      <nav aria-label="Sections">
        {Object.entries(SECTIONS).map(([href, label]) => (
          <a key={href} href={href} aria-current={href === section ? 'page' : undefined}>
            {label}
          </a>
        ))}
      </nav>
      <p class="place">{[place, name, !mayOperate && 'view only'].filter(Boolean).join(' · ')}</p>
      <button type="button" class="quiet" onClick={() => void logOut()}>
        Log out
      </button>
    </header>
  );
}

function Main(): VNode {
  const { path, query } = useLocation();
  const main = useRef<HTMLElement>(null);
  // As after a page load, the keyboard and a screen reader start from the top of the new view.
  useEffect(() => {
    if (!main.current!.contains(document.activeElement)) main.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path, query.id]);
  return (
    <main ref={main} tabIndex={-1}>
      {pageAt(path, query.id)}
    </main>
  );
}

function pageAt(path: string, cohort: string | undefined): VNode {
  if (path === '/') return <CohortsPage />;
  if (path === '/person') return <PersonPage />;
  if (path === '/activity') return <ActivityPage />;
  if (path === '/cohort' && cohort) return <CohortPage key={cohort} cohort={cohort} />;
  return (
    <Empty title="There is no such page">
      <a href="/">Go to the cohorts.</a>
    </Empty>
  );
}

/** The token is in the fragment, which no server or proxy sees, and it leaves the address bar at once. */
async function logInByLink(): Promise<void> {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return;
  history.replaceState(null, '', location.pathname + location.search);
  await logIn(token).catch(() => {});
}

addEventListener('hashchange', () => void logInByLink());
await logInByLink();
render(<Console />, document.body);
