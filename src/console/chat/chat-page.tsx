/** Works out which conversation the address means. */
import { type ReactNode, useEffect, useState } from "react";
import { replaceParams, useRoute } from "../lib/route.js";
import { firstAgentOf } from "../lib/sessions.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { Page } from "../ui/page.js";
import { Chat } from "./chat.js";

export function ChatPage(): ReactNode {
  const { agentId } = useShell();
  const { params } = useRoute();
  const [started, setStarted] = useState<string>();
  if (!agentId) return <NoAgents />;
  if (params.session && !params.agent) {
    return <FindAgent key={params.session} sessionId={params.session} fallback={agentId} />;
  }
  if (params.session && params.session !== started) {
    const key = `${agentId} ${params.session}`;
    return <StoredChat key={key} agentId={agentId} sessionId={params.session} />;
  }
  return <Chat key={agentId} agentId={agentId} onStart={setStarted} />;
}

/** Connecting to an unused id would make it a session of the operator's. */
function StoredChat({ agentId, sessionId }: { agentId: string; sessionId: string }): ReactNode {
  const { client } = useShell();
  const found = useLoad(async () => ({ session: await client.getSession(sessionId) }), []);
  if (found.data?.session) return <Chat agentId={agentId} />;
  return (
    <Page title="Chat">
      <Loaded from={found}>
        {() => (
          <Empty icon="agent" title="There is no such session">
            It may have been deleted.
          </Empty>
        )}
      </Loaded>
    </Page>
  );
}

function FindAgent({ sessionId, fallback }: { sessionId: string; fallback: string }): ReactNode {
  const { client } = useShell();
  const found = useLoad(async () => (await firstAgentOf(client, sessionId)) ?? fallback, []);
  useEffect(() => {
    if (found.data) replaceParams({ agent: found.data });
  }, [found.data]);
  return (
    <Page title="Chat">
      <Loaded from={found}>{() => null}</Loaded>
    </Page>
  );
}

export function NoAgents(): ReactNode {
  return (
    <Page title="Welcome">
      <Empty icon="agent" title="This server has no agents yet">
        Make one with <code>dormer init my-agent</code>, and send it here with{" "}
        <code>dormer deploy my-agent</code>.
      </Empty>
    </Page>
  );
}
