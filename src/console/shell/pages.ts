import type { ReactNode } from "react";
import { ChatPage } from "../chat/chat-page.js";
import { AgentPage } from "../pages/agent.js";
import { LogsPage } from "../pages/logs.js";
import { ReviewsPage } from "../pages/reviews.js";
import { SessionsPage } from "../pages/sessions.js";
import { UsagePage } from "../pages/usage.js";
import type { IconName } from "../ui/icon.js";

export const PAGES: { name: string; label: string; icon: IconName; Content: () => ReactNode }[] = [
  { name: "chat", label: "New chat", icon: "plus", Content: ChatPage },
  { name: "agent", label: "Versions and config", icon: "agent", Content: AgentPage },
  { name: "sessions", label: "Sessions", icon: "list", Content: SessionsPage },
  { name: "reviews", label: "Reviews", icon: "shield", Content: ReviewsPage },
  { name: "logs", label: "Logs", icon: "logs", Content: LogsPage },
  { name: "usage", label: "Usage and scores", icon: "chart", Content: UsagePage },
];
