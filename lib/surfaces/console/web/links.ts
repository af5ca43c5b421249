// Each view's URL. A cohort's id is in the query, as a path cannot hold one such as `..`.

import { useEffect } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';

type Query = Record<string, string | number | undefined>;

export function linkTo(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export function cohortLink(id: string, tab?: string): string {
  return linkTo('/cohort', { id, tab });
}

/** Links to this view with some of its query changed. That goes back to the first page, unless it names one. */
export function useLinkWith(): (changes: Query) => string {
  const { path, query } = useLocation();
  return (changes) => linkTo(path, { ...query, page: undefined, ...changes });
}

export function usePageNumber(): number {
  return Math.max(1, Math.floor(Number(useLocation().query.page)) || 1);
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · cohort-sync`;
  }, [title]);
}
