/** Whether `fetch.allow` covers a URL. An entry is an origin, whose host may start with `*.`. */
export function isAllowed(url: URL, allow: readonly string[]): boolean {
  if (url.protocol !== "http:" && url.protocol !== "https:") return false;
  return allow.some((origin) => {
    const [scheme, parent] = origin.split("*");
    if (parent === undefined) return origin === url.origin;
    return url.origin.startsWith(scheme!) && url.origin.endsWith(parent);
  });
}
