/** The route table. */
import { agentRoutes } from "./agents.js";
import { branchRoutes } from "./branches.js";
import { contentRoutes } from "./content.js";
import { conversationRoutes } from "./conversations.js";
import { credentialRoutes } from "./credentials.js";
import { definitionRoutes } from "./definitions.js";
import { deployRoutes } from "./deploys.js";
import { evalRoutes } from "./evals.js";
import { reviewRoutes } from "./reviews.js";
import { type Route, route } from "./route.js";
import { sessionRoutes } from "./sessions.js";
import { usageRoutes } from "./usage.js";

export const ROUTES: Route[] = [
  route({
    method: "GET",
    path: "/health",
    access: "public",
    summary: "Answers once the server is ready",
    handle: () => ({ status: "ok" }),
  }),
  ...agentRoutes,
  ...definitionRoutes,
  ...deployRoutes,
  ...credentialRoutes,
  ...sessionRoutes,
  ...branchRoutes,
  ...contentRoutes,
  ...conversationRoutes,
  ...reviewRoutes,
  ...usageRoutes,
  ...evalRoutes,
];
