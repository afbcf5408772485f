/** Works out which conversation the address means. */
import { type ReactNode, useEffect } from "react";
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
  if (!agentId) return <NoAgents />;
  if (params.session && !params.agent) {
    return <FindAgent key={params.session} sessionId={params.session} fallback={agentId} />;
  }
  return <Chat key={agentId} agentId={agentId} />;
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
