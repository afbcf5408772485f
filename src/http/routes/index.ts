/** The route table. */
import { openApiDocument } from "../openapi.js";
import { adapterRoutes } from "./adapters.js";
import { agentRoutes } from "./agents.js";
import { branchRoutes } from "./branches.js";
import { consoleRoutes } from "./console.js";
import { contentRoutes } from "./content.js";
import { conversationRoutes } from "./conversations.js";
import { credentialRoutes } from "./credentials.js";
import { definitionRoutes } from "./definitions.js";
import { deployRoutes } from "./deploys.js";
import { evalRoutes } from "./evals.js";
import { inspectionRoutes } from "./inspection.js";
import { operationRoutes } from "./operations.js";
import { reviewRoutes } from "./reviews.js";
import { type Route, route } from "./route.js";
import { sandboxRoutes } from "./sandboxes.js";
import { sessionRoutes } from "./sessions.js";
import { usageRoutes } from "./usage.js";
import { userRoutes } from "./users.js";

let description: Buffer | undefined;

export const ROUTES: Route[] = [
  route({
    method: "GET",
    path: "/openapi.json",
    access: "public",
    summary: "Describes these routes, in OpenAPI 3.1",
    handle({ outgoing }) {
      description ??= Buffer.from(JSON.stringify(openApiDocument(ROUTES)));
      outgoing.setHeader("content-type", "application/json").end(description);
    },
  }),
  ...consoleRoutes,
  ...operationRoutes,
  ...agentRoutes,
  ...definitionRoutes,
  ...deployRoutes,
  ...credentialRoutes,
  ...sessionRoutes,
  ...branchRoutes,
  ...contentRoutes,
  ...sandboxRoutes,
  ...conversationRoutes,
  ...inspectionRoutes,
  ...adapterRoutes,
  ...reviewRoutes,
  ...usageRoutes,
  ...userRoutes,
  ...evalRoutes,
];
