/** Where the console is, kept in the URL's fragment: `#/chat?agent=notes&session=s1`. */
import { useMemo, useSyncExternalStore } from "react";

export type Params = Record<string, string | undefined>;

export interface Route {
  page: string;
  params: Params;
}

export function href(page: string, params: Params = {}): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]);
  const query = new URLSearchParams(given).toString();
  return `#/${page}${query && `?${query}`}`;
}

/** The present address, with these parameters changed. */
export function hrefWith(changes: Params): string {
  const { page, params } = parse(location.hash);
  return href(page, { ...params, ...changes });
}

/** Changes parameters without adding a step for the Back button. */
export function replaceParams(changes: Params): void {
  location.replace(hrefWith(changes));
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(onHashChange, () => location.hash);
  return useMemo(() => parse(hash), [hash]);
}

function parse(hash: string): Route {
  const [, page, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash)!;
  const entries = [...new URLSearchParams(query)].filter(([, value]) => value !== "");
  return { page: page || "chat", params: Object.fromEntries(entries) };
}

function onHashChange(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}
