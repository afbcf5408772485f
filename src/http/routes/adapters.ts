import { agUiRequest, serveAgUi } from "../adapters/ag-ui.js";
import { aiSdkRequest, resumeAiSdk, resumeQuery, serveAiSdk } from "../adapters/ai-sdk.js";
import { AGENT, route } from "./route.js";

/** A chat's id is a session's, and the engine checks who owns it. */
export const adapterRoutes = [
  route({
    method: "POST",
    path: `${AGENT}/ai-sdk`,
    access: "user",
    summary: "Chat, in the AI SDK's UI message stream",
    body: aiSdkRequest,
    handle: serveAiSdk,
  }),
  route({
    method: "GET",
    path: `${AGENT}/ai-sdk/:id/stream`,
    access: "user",
    summary: "Resume an AI SDK chat's reply",
    query: resumeQuery,
    handle: resumeAiSdk,
  }),
  route({
    method: "POST",
    path: `${AGENT}/ag-ui`,
    access: "user",
    summary: "Chat, in AG-UI events",
    body: agUiRequest,
    handle: serveAgUi,
  }),
];
