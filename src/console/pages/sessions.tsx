import { type ReactNode, useState } from "react";
import type { AgentClient, Session } from "../../client/index.js";
import { formatDate, preview } from "../lib/format.js";
import { replaceParams, useRoute } from "../lib/route.js";
import { sessionHref, titleOf } from "../lib/sessions.js";
import { useAction } from "../lib/use-action.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Empty, Loaded, Problem } from "../ui/feedback.js";
import { IconButton } from "../ui/icon.js";
import { Page } from "../ui/page.js";
import { SearchBox } from "../ui/search-box.js";
import { Table } from "../ui/table.js";

const PAGE = 50;
const SEARCHED = 1000;

export function SessionsPage(): ReactNode {
  const { q = "" } = useRoute().params;
  const search = (
    <SearchBox label="Text, an id, or key=value" value={q} onSearch={(q) => replaceParams({ q })} />
  );
  return (
    <Page title="Sessions" tools={search}>
      <Results key={q} query={q} />
    </Page>
  );
}

function Results({ query }: { query: string }): ReactNode {
  const { client, refresh } = useShell();
  const [offset, setOffset] = useState(0);
  const loading = useLoad(() => findSessions(client, query, offset), [offset]);
  const { run, error } = useAction();

  function remove(session: Session): void {
    if (!confirm(`Delete "${titleOf(session)}" and all that it holds? This is for good.`)) return;
    run(() => client.deleteSession(session.id).then(loading.reload).then(refresh));
  }

  return (
    <Loaded from={loading}>
      {(sessions) => (
        <>
          <Problem error={error} />
          {sessions.length > 0 ? <List {...{ sessions, remove }} /> : <NoSessions query={query} />}
          <div className="row">
            {offset > 0 && <button onClick={() => setOffset(offset - PAGE)}>Newer</button>}
            {sessions.length === PAGE && (
              <button onClick={() => setOffset(offset + PAGE)}>Older</button>
            )}
          </div>
        </>
      )}
    </Loaded>
  );
}

function List({
  sessions,
  remove,
}: {
  sessions: Session[];
  remove: (s: Session) => void;
}): ReactNode {
  return (
    <Table
      rows={sessions}
      columns={[
        ["Session", (session) => <a href={sessionHref(session)}>{titleOf(session)}</a>],
        ["User", ({ userId }) => userId],
        ["Metadata", (session) => <code className="muted">{otherMetadata(session)}</code>],
        ["Last active", ({ lastActivity }) => formatDate(lastActivity)],
        [
          "",
          (session) => <IconButton icon="trash" label="Delete" onClick={() => remove(session)} />,
        ],
      ]}
    />
  );
}

function NoSessions({ query }: { query: string }): ReactNode {
  if (!query) {
    return (
      <Empty icon="list" title="No sessions yet">
        <a href="#/chat">Start a chat</a>, or connect a client.
      </Empty>
    );
  }
  return (
    <Empty icon="list" title="No session matches">
      Text is looked for in the titles, users and metadata of the latest {SEARCHED} sessions. An id,
      or <code>key=value</code> for metadata, is looked for in all.
    </Empty>
  );
}

function otherMetadata({ metadata: { title: _, ...rest } }: Session): string {
  const pairs = Object.entries(rest).map(
    ([key, value]) => `${key}=${typeof value === "string" ? value : preview(value)}`,
  );
  return pairs.join(" ").slice(0, 120);
}

async function findSessions(
  client: AgentClient,
  query: string,
  offset: number,
): Promise<Session[]> {
  const page = { offset, limit: PAGE };
  if (!query) return client.listSessions(page);
  const [, key, value] = /^([^=\s]+)=(.*)$/.exec(query) ?? [];
  if (key) return client.searchSessions({ metadata: { [key]: value }, ...page });

  // Text that is no possible id is refused, and is then only text.
  const exact = await client.getSession(query).catch(() => null);
  if (exact) return [exact];
  const mentions = ({ id, userId, metadata }: Session): boolean =>
    JSON.stringify([id, userId, ...Object.values(metadata)])
      .toLowerCase()
      .includes(query.toLowerCase());
  const latest = await client.listSessions({ limit: SEARCHED });
  return latest.filter(mentions).slice(offset, offset + PAGE);
}
