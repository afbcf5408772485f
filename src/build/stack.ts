/** Rewrites stack traces from a bundle to the author's own files and lines. */
import { SourceMap, type SourceMapPayload } from "node:module";
import { type AgentBundle, BUNDLE_FILENAME } from "../protocol/manifest.js";
import { shownPath } from "./shown-path.js";

/** Stands for each of Dormer's own files in a source map. */
export const OWN_SOURCE = "<dormer>";

const FRAME = /^\s+at /;
const POSITION = new RegExp(`${BUNDLE_FILENAME.replaceAll(".", "\\.")}:(\\d+):(\\d+)`);

type Mapped = Pick<AgentBundle, "sourceMap">;

const parsed = new WeakMap<Mapped, SourceMap>();

/** Frames outside the author's code are left out. */
export function mapStack(text: string, bundle: Mapped): string {
  if (!text.includes("\n    at ")) return text;
  const lines = text.split("\n").map((line) => (FRAME.test(line) ? mapFrame(line, bundle) : line));
  return lines.filter((line) => line !== undefined).join("\n");
}

/** A bundle names files from its own folder. This names them from the current one. */
export function withShownPaths<Bundle extends Mapped>(bundle: Bundle, folder: string): Bundle {
  const show = (source: string): string =>
    source === OWN_SOURCE ? source : shownPath(folder, source);
  return { ...bundle, sourceMap: bundle.sourceMap && renameSources(bundle.sourceMap, show) };
}

export function renameSources(sourceMap: string, rename: (source: string) => string): string {
  const map = JSON.parse(sourceMap) as SourceMapPayload;
  return JSON.stringify({ ...map, sources: map.sources.map((source) => source && rename(source)) });
}

function mapFrame(frame: string, bundle: Mapped): string | undefined {
  const position = POSITION.exec(frame);
  if (!position) return undefined;
  if (!bundle.sourceMap) return frame;
  const map = parsed.getOrInsertComputed(bundle, parseSourceMap);
  const entry = map.findEntry(Number(position[1]) - 1, Number(position[2]) - 1);
  if (!("originalSource" in entry) || entry.originalSource === OWN_SOURCE) return undefined;
  const { originalSource, originalLine, originalColumn } = entry;
  return frame.replace(
    POSITION,
    () => `${originalSource}:${originalLine + 1}:${originalColumn + 1}`,
  );
}

function parseSourceMap({ sourceMap }: Mapped): SourceMap {
  return new SourceMap(JSON.parse(sourceMap!) as SourceMapPayload);
}
