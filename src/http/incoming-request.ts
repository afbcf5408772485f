import { IncomingMessage } from "node:http";

/**
 * A request that counts as an upgrade only if it asks for a WebSocket. Java's client and
 * `curl --http2` offer HTTP/2 on ordinary requests, which Node would keep from the routes.
 * From Node 22.21, the server's `shouldUpgradeCallback` can do this.
 */
export class IncomingRequest extends IncomingMessage {
  // Only declared, because the base constructor sets it before any field is initialised.
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    if (!this.offersUpgrade) return false;
    return this.method === "CONNECT" || this.headers.upgrade?.toLowerCase() === "websocket";
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}
