import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000 } },
};

export default defineConfig({
  test: {
    // Most of the time goes to waiting for processes and timers, not to computing.
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...shared,
          name: "node",
          include: ["test/**/*.test.ts"],
          exclude: ["test/programs/**"],
        },
      },
      "test/client/vitest.config.js",
      {
        test: {
          ...shared,
          name: "postgres",
          include: ["test/{server,models,adapters,access,sandboxes}/*.test.ts"],
          // It counts requests to the issuer, which each node makes for itself.
          exclude: ["test/access/oidc.test.ts"],
          globalSetup: "test/support/postgres-setup.ts",
        },
      },
      // These need a real program: Chromium, bubblewrap, nginx, Litestream or MinIO.
      { test: { ...shared, name: "programs", include: ["test/programs/**/*.test.ts"] } },
    ],
  },
});
