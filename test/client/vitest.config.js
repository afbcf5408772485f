/** Runs the client's tests again, on the minified module that `dormer-client` ships. */
import { defineProject } from "vitest/config";
import { ROOT, bundleClient } from "../../scripts/client-bundle.js";

export default defineProject({
  plugins: [
    {
      name: "packed-client",
      enforce: "pre",
      load: (id) => (id.endsWith("/src/client/index.ts") ? bundleClient() : undefined),
    },
  ],
  test: {
    name: "packed",
    root: ROOT,
    include: ["test/client/*.test.ts"],
    exclude: ["test/client/{dispatcher,package,types}.test.ts"],
    testTimeout: 180_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
