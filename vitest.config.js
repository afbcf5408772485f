import { defineConfig } from "vitest/config";

const shared = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000 } } };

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
      // These need a real program: Chromium, bubblewrap, nginx, Litestream or MinIO.
      { test: { ...shared, name: "programs", include: ["test/programs/**/*.test.ts"] } },
    ],
  },
});
