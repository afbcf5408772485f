import type { ReactNode } from "react";
import type { SandboxEntry } from "../../../client/index.js";
import { formatBytes } from "../../lib/format.js";
import { useAction } from "../../lib/use-action.js";
import { useLoad } from "../../lib/use-load.js";
import { Loaded, Problem } from "../../ui/feedback.js";
import { Paged } from "../../ui/paged.js";
import { Step } from "../../ui/step.js";
import { type Version, listFolder, readBytes, readEntry } from "./version.js";

export function Folder({ version, path }: { version: Version; path: string }): ReactNode {
  return (
    <Loaded from={useLoad(() => listFolder(version, path), [])}>
      {(entries) => (
        <div>
          {entries.length === 0 && <span className="muted">Empty.</span>}
          <Paged items={entries}>
            {(entry) => (
              <Step
                key={entry.path}
                icon={entry.kind === "folder" ? "folder" : "file"}
                title={nameOf(entry)}
                hint={entry.kind === "file" && formatBytes(entry.size)}
              >
                {entry.kind === "folder" ? (
                  <Folder version={version} path={entry.path} />
                ) : (
                  <File version={version} entry={entry} />
                )}
              </Step>
            )}
          </Paged>
        </div>
      )}
    </Loaded>
  );
}

function File({ version, entry }: { version: Version; entry: SandboxEntry }): ReactNode {
  const loading = useLoad(() => readEntry(version, entry), []);
  const { run, error } = useAction();

  async function download(): Promise<void> {
    // A blob's URL is of this page's origin, so it must never have a type that a browser runs.
    const bytes = new Blob([await readBytes(version, entry.path)], {
      type: "application/octet-stream",
    });
    const href = URL.createObjectURL(bytes);
    Object.assign(document.createElement("a"), { href, download: nameOf(entry) }).click();
    URL.revokeObjectURL(href);
  }

  return (
    <>
      <Loaded from={loading}>
        {(contents) =>
          "text" in contents ? <pre>{contents.text}</pre> : <p className="muted">{contents.note}</p>
        }
      </Loaded>
      {entry.kind === "file" && (
        <button className="link" onClick={() => run(download)}>
          Download
        </button>
      )}
      <Problem error={error} />
    </>
  );
}

function nameOf({ path }: SandboxEntry): string {
  return path.split("/").at(-1)!;
}
