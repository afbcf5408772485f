import { type ReactNode, useEffect, useMemo, useState } from "react";
import type { AgentSummary } from "../../client/index.js";
import type { OperatorClient } from "../../operator/index.js";
import { useRoute } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { Boundary, Empty, Loaded } from "../ui/feedback.js";
import { Page } from "../ui/page.js";
import { type Shell, ShellContext } from "./context.js";
import { PAGES } from "./pages.js";
import { Sidebar } from "./sidebar.js";

const LAST_AGENT = "dormer.agent";
const REFRESH_MS = 5000;

interface LayoutProps {
  client: OperatorClient;
  signOut: (() => void) | undefined;
}

export function Layout({ client, signOut }: LayoutProps): ReactNode {
  const route = useRoute();
  const [isMenuOpen, setMenuOpen] = useState(false);
  const [revision, setRevision] = useState(0);
  const loading = useLoad(() => client.listAgents(), [client, revision], REFRESH_MS);
  const agents = loading.data;
  const agentId = route.params.agent ?? defaultAgent(agents ?? []);

  useEffect(() => setMenuOpen(false), [route]);
  useEffect(() => {
    if (agentId) localStorage.setItem(LAST_AGENT, agentId);
  }, [agentId]);

  const shell = useMemo((): Shell | undefined => {
    const refresh = (): void => setRevision((count) => count + 1);
    return agents && { client, agents, agentId, refresh, openMenu: () => setMenuOpen(true) };
  }, [client, agents, agentId]);

  if (!shell) {
    return (
      <main className="centered">
        <Loaded from={loading}>{() => null}</Loaded>
      </main>
    );
  }
  const Content = PAGES.find(({ name }) => name === route.page)?.Content ?? NotFound;
  return (
    <ShellContext value={shell}>
      <div className="layout" data-menu-open={isMenuOpen}>
        <Sidebar signOut={signOut} close={() => setMenuOpen(false)} />
        <Boundary key={route.page} fallback={<Broken />}>
          <Content />
        </Boundary>
      </div>
    </ShellContext>
  );
}

function defaultAgent(agents: AgentSummary[]): string | undefined {
  const last = localStorage.getItem(LAST_AGENT);
  return (agents.find(({ id }) => id === last) ?? agents[0])?.id;
}

function NotFound(): ReactNode {
  return (
    <Page title="Not found">
      <Empty icon="file" title="The console has no such page">
        <a href="#/chat">Go to the chat</a>
      </Empty>
    </Page>
  );
}

function Broken(): ReactNode {
  return (
    <Page title="Error">
      <Empty icon="close" title="This page could not be drawn">
        Reload to try again. The browser's console has the cause.
      </Empty>
    </Page>
  );
}
