import { type ReactNode, memo, useRef } from "react";
import type { LogRecord } from "../../client/index.js";
import { formatTime } from "../lib/format.js";
import { href, replaceParams, useRoute } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { Page } from "../ui/page.js";
import { SearchBox } from "../ui/search-box.js";

const KEPT_LINES = 2000;
/** A request that waited for a line would hold one of the six connections that all tabs share. */
const POLL_MS = 1000;

export function LogsPage(): ReactNode {
  const { agents } = useShell();
  const { source, q = "" } = useRoute().params;
  const tools = (
    <>
      <select
        aria-label="Source"
        value={source ?? ""}
        onChange={({ target }) => replaceParams({ source: target.value })}
      >
        <option value="">Everything</option>
        {agents.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </select>
      <SearchBox label="Filter" value={q} onSearch={(q) => replaceParams({ q })} />
    </>
  );
  return (
    <Page title="Logs" tools={tools}>
      <Lines key={source} agentId={source} filter={q.toLowerCase()} />
    </Page>
  );
}

function Lines({ agentId, filter }: { agentId?: string; filter: string }): ReactNode {
  const { client } = useShell();
  const kept = useRef<LogRecord[]>([]);

  async function loadMore(): Promise<LogRecord[]> {
    const earlier = kept.current;
    const added = await client.getLogs({ agentId, after: earlier.at(-1)?.id, limit: KEPT_LINES });
    return (kept.current = [...earlier, ...added].slice(-KEPT_LINES));
  }

  const matches = ({ level, text, sessionId }: LogRecord): boolean =>
    `${level} ${sessionId ?? ""} ${text}`.toLowerCase().includes(filter);

  return (
    <Loaded from={useLoad(loadMore, [], POLL_MS)}>
      {(lines) =>
        lines.some(matches) ? (
          <div className="scroller logs" tabIndex={0}>
            <div role="log" aria-label="Log lines">
              {lines.filter(matches).map((line) => (
                <Line key={line.id} line={line} />
              ))}
            </div>
          </div>
        ) : (
          <Empty icon="logs" title={filter ? "No line matches" : "Nothing has been logged yet"}>
            What agents write with <code>console.log</code> appears here as it happens.
          </Empty>
        )
      }
    </Loaded>
  );
}

const Line = memo(function Line({ line }: { line: LogRecord }): ReactNode {
  const { time, level, text, agentId: agent, sessionId: session, branchId: branch } = line;
  return (
    <div className={`log-line ${level}`}>
      <time className="muted">{formatTime(time)}</time>
      <span className="level">{level}</span>
      <a className="clip" href={session && href("chat", { agent, session, branch })}>
        {agent ?? "dormer"}
      </a>
      <span className="plain">{text}</span>
    </div>
  );
});
