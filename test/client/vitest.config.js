/** Runs the client's tests again, on the minified module that `dormer-client` ships. */
import { defineProject } from "vitest/config";
import { ROOT, bundleClient } from "../../scripts/client-bundle.js";

export default defineProject({
  plugins: [
    {
      name: "packed-client",
      enforce: "pre",
      load(id) {
        if (id.endsWith("/src/client/index.ts")) return bundleClient();
        if (!id.endsWith("/src/node-client/index.ts")) return undefined;
        // The package brings no WebSocket, and Node 20 has none.
        return `
          import { WebSocket } from "ws";
          globalThis.WebSocket ??= WebSocket;
          export * from "../client/index.js";`;
      },
    },
  ],
  test: {
    name: "packed",
    root: ROOT,
    include: ["test/client/*.test.ts"],
    exclude: ["test/client/{dispatcher,package,types}.test.ts"],
    testTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
