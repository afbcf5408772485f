import { Check } from "./check.js";
import { Copy } from "./copy.js";
import { openSource, type Source } from "./source.js";
import { openTarget, type Target } from "./target.js";

export type MoveProgress = (
  stage: "copy" | "check",
  what: string,
  done: number,
  total: number,
) => void;

/** Copies a data folder into an empty PostgreSQL store, and checks it. Resolves with its address. */
export async function moveStore(
  directory: string,
  url: string,
  progress: MoveProgress,
): Promise<string> {
  const source = openSource(directory);
  try {
    const target = await openTarget(url);
    await copyAndCheck(source, target, progress).finally(() => target.close());
    return target.address;
  } finally {
    await source.store.close();
  }
}

async function copyAndCheck(source: Source, target: Target, progress: MoveProgress): Promise<void> {
  try {
    await new Copy(source, target).run((...counts) => progress("copy", ...counts));
    await target.analyze();
    await new Check(source, target.store).run((...counts) => progress("check", ...counts));
    await target.finish();
  } catch (cause) {
    throw new Error(
      `${(cause as Error).message}\nThe folder's data is as it was, and no server will start on ` +
        "the unfinished copy. Run the same command to begin again.",
      { cause },
    );
  }
}
