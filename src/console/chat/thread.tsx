import { type ReactNode, useMemo } from "react";
import { type Branch, requestIdOf } from "../../client/index.js";
import type { UseAgentResult } from "../../react/index.js";
import { href } from "../lib/route.js";
import { useAction } from "../lib/use-action.js";
import { useShell } from "../shell/context.js";
import { Empty, Pending, Problem } from "../ui/feedback.js";
import { alternativesByMessage } from "./alternatives.js";
import { MessageList } from "./message-list.js";
import { RequestCard } from "./request-card.js";

interface ThreadProps {
  agent: UseAgentResult;
  branches: Branch[] | undefined;
}

export function Thread({ agent, branches }: ThreadProps): ReactNode {
  const { messages, branchId, hasEarlier, status, error } = agent;
  const earlier = useAction();
  const alternativesAfter = useMemo(
    () => alternativesByMessage(branches ?? [], branchId),
    [branches, branchId],
  );
  if (status === "loading") return <Pending />;
  if (messages.length === 0 && status === "idle" && !error) return <Welcome />;

  return (
    <div className="thread">
      {hasEarlier && (
        <button disabled={earlier.isBusy} onClick={() => earlier.run(agent.loadEarlier)}>
          Load earlier messages
        </button>
      )}
      <Problem error={earlier.error} />
      <div role="log" aria-label="Messages" aria-busy={status === "running"}>
        <MessageList {...{ messages, hasEarlier, alternativesAfter }} />
      </div>
      {agent.requests.map((request) => (
        <RequestCard key={requestIdOf(request)} request={request} respond={agent.respond} />
      ))}
      {status === "running" && <div className="working" aria-hidden />}
      <Problem error={error} />
    </div>
  );
}

function Welcome(): ReactNode {
  const { agents, agentId } = useShell();
  const others = agents.filter(({ id }) => id !== agentId).slice(0, 6);
  return (
    <Empty
      icon="chat"
      title={`Talk to ${agents.find(({ id }) => id === agentId)?.name ?? agentId}`}
    >
      <p>Reload the page or restart the server at any time. The conversation carries on.</p>
      <div className="row">
        {others.map(({ id, name }) => (
          <a key={id} className="button" href={href("chat", { agent: id })}>
            Try {name}
          </a>
        ))}
      </div>
    </Empty>
  );
}
