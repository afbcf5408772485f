import path from "node:path";

/** A path as the author would type it from where they are. */
export function shownPath(...parts: string[]): string {
  const absolute = path.resolve(...parts);
  const relative = path.relative(process.cwd(), absolute) || ".";
  return relative.startsWith("..") ? absolute : relative;
}
