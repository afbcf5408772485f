/** `dormer/client` in Node, which before version 22 has no `WebSocket` of its own. */
import { host } from "../client/config.js";

host.loadWebSocket = async () => (await import("ws")).WebSocket;

export * from "../client/index.js";
