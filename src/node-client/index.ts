/** `dormer/client` in Node, which before version 22 has no `WebSocket` of its own. */
import { host } from "../client/config.js";

let loading: ReturnType<typeof host.loadWebSocket> | undefined;
host.loadWebSocket = () => (loading ??= import("ws").then(({ WebSocket }) => WebSocket));

export * from "../client/index.js";
