import type { ReactNode } from "react";
import { href, useRoute } from "../lib/route.js";
import { sessionHref, titleOf } from "../lib/sessions.js";
import { useLoad } from "../lib/use-load.js";
import { Icon, IconButton } from "../ui/icon.js";
import { useShell } from "./context.js";
import { PAGES } from "./pages.js";
import { toggleTheme } from "./theme.js";

const RECENT_CHATS = 20;

interface SidebarProps {
  signOut: (() => void) | undefined;
  close: () => void;
}

export function Sidebar({ signOut, close }: SidebarProps): ReactNode {
  return (
    <>
      <div className="scrim" onClick={close} />
      <nav className="sidebar" onKeyDown={({ key }) => key === "Escape" && close()}>
        <div className="brand">
          <img src="console/icon.svg" alt="" width="24" height="24" />
          <strong>Dormer</strong>
          <IconButton icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
          {signOut && <IconButton icon="signOut" label="Sign out" onClick={signOut} />}
        </div>
        <AgentPicker />
        <div onClick={close}>
          <PageLinks />
        </div>
        <RecentChats />
      </nav>
    </>
  );
}

function AgentPicker(): ReactNode {
  const { agents, agentId } = useShell();
  const { page } = useRoute();
  if (agents.length === 0) return null;
  return (
    <select
      aria-label="Agent"
      value={agentId}
      onChange={({ target }) =>
        location.assign(href(page === "agent" ? page : "chat", { agent: target.value }))
      }
    >
      {agents.map(({ id, name }) => (
        <option key={id} value={id}>
          {name}
        </option>
      ))}
    </select>
  );
}

function PageLinks(): ReactNode {
  const { client, agents, agentId } = useShell();
  const { page, params } = useRoute();
  // `agents` is new after each refresh of the shell.
  const waiting = useLoad(() => client.listRequests(), [agents]).data?.length ?? 0;
  const current = page === "chat" && params.session ? undefined : page;
  return PAGES.map(({ name, label, icon }) => (
    <a
      key={name}
      href={href(name, name === "chat" || name === "agent" ? { agent: agentId } : {})}
      aria-current={name === current && "page"}
    >
      <Icon name={icon} />
      <span>{label}</span>
      {name === "reviews" && waiting > 0 && <b className="badge warning">{waiting}</b>}
    </a>
  ));
}

function RecentChats(): ReactNode {
  const { client, agents, agentId } = useShell();
  const { params } = useRoute();
  const { data: sessions = [] } = useLoad(
    () => client.searchSessions({ metadata: { agentId }, limit: RECENT_CHATS }),
    [agents, agentId],
  );
  if (sessions.length === 0) return null;
  return (
    <div className="recent">
      <h2>Recent chats</h2>
      {sessions.map((session) => (
        <a
          key={session.id}
          href={sessionHref(session)}
          aria-current={session.id === params.session && "page"}
        >
          <span>{titleOf(session)}</span>
        </a>
      ))}
    </div>
  );
}
