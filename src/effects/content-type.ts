import { getMimeType, mimes } from "hono/utils/mime";

const UNKNOWN = "application/octet-stream";
/** What may go into a header: a type, a subtype and plain parameters. */
const MEDIA_TYPE = /^[\w.+-]{1,100}\/[\w.+-]{1,100}(; ?[\w-]{1,30}=[\w.+-]{1,60}){0,3}$/;

/** The given type if it says something, else the one that the name suggests. */
export function contentTypeOf(name: string, given: string | undefined): string {
  if (given !== undefined && given !== UNKNOWN && MEDIA_TYPE.test(given))
    return given.toLowerCase();
  const known = { __proto__: null, ...mimes, md: "text/markdown" } as unknown as typeof mimes;
  return getMimeType(name.toLowerCase(), known)?.split(";")[0] ?? UNKNOWN;
}
