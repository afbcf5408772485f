import { type ReactNode, useMemo, useRef } from "react";
import type { ResentBranch } from "../../client/index.js";
import { useAgent } from "../../react/index.js";
import { Inspector } from "../inspector/inspector.js";
import { hrefWith, replaceParams, useRoute } from "../lib/route.js";
import { labelSession } from "../lib/sessions.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { ChatHeader } from "./chat-header.js";
import { Composer } from "./composer.js";
import { ChatContext, type MessageContext } from "./context.js";
import { Thread } from "./thread.js";

/** About two hundred short messages. */
const PAGE_EVENTS = 1500;

interface ChatProps {
  agentId: string;
  /** Called when the first message has made a session. */
  onStart?: (sessionId: string) => void;
}

export function Chat({ agentId, onStart }: ChatProps): ReactNode {
  const { client, refresh } = useShell();
  const { session, branch, panel } = useRoute().params;
  const ids = { agentId, sessionId: session, branchId: branch };
  const agent = useAgent({ client, ...ids, limit: PAGE_EVENTS });
  const { sessionId = "", branchId, status, edit, regenerate } = agent;
  const scroller = useRef<HTMLDivElement>(null);

  const isInTurn = status === "running" || status === "waiting";
  const isStored = sessionId !== "" && status !== "loading";
  const { data: branches } = useLoad(
    async () => (isStored ? client.listBranches(sessionId) : []),
    [sessionId, branchId, status],
  );

  const context = useMemo(
    (): MessageContext => ({
      client,
      scope: { agentId, sessionId, branchId },
      edit: (messageId, text) => edit(messageId, text).then(showFork),
      regenerate: (messageId) => regenerate(messageId).then(showFork),
    }),
    [client, agentId, sessionId, branchId, edit, regenerate],
  );

  async function send(text: string, attachments: File[]): Promise<void> {
    const address = location.hash;
    scroller.current?.scrollTo({ top: 0 });
    const sent = await agent.send(text, { attachments });
    if (session) return;
    onStart?.(sent.sessionId);
    if (location.hash === address) replaceParams({ agent: agentId, session: sent.sessionId });
    // The message has been sent, and must not look as if it failed for want of a title.
    labelSession(client, sent.sessionId, agentId, text).then(refresh, console.error);
  }

  return (
    <ChatContext value={context}>
      <main className="page chat">
        <ChatHeader agent={agent} />
        <div className="scroller" ref={scroller}>
          <Thread key={sessionId} agent={agent} branches={branches} />
        </div>
        <Composer
          sessionId={session}
          placeholder={`Message ${agentId}`}
          send={send}
          stop={isInTurn ? agent.stop : undefined}
        />
      </main>
      {panel && (
        <Inspector
          scope={isStored ? context.scope : undefined}
          branches={branches}
          revision={`${status} ${agent.messages.at(-1)?.id}`}
          isInTurn={isInTurn}
        />
      )}
    </ChatContext>
  );
}

function showFork({ id }: ResentBranch): void {
  location.assign(hrefWith({ branch: id, at: undefined }));
}
