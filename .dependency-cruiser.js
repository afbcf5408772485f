/** Each folder of src/, and the folders it may import. Nothing points back up this list. */
const LAYERS = {
  protocol: [],
  state: ["protocol"],
  sdk: ["protocol", "state"],
  runtime: ["protocol", "state", "sdk"],
  client: ["protocol"],
  operator: ["protocol", "client"],
  react: ["protocol", "client"],
  console: ["client", "operator", "react"],
  system: [],
  store: ["protocol", "system"],
  executor: ["protocol", "system"],
  sql: ["protocol", "system"],
  sandbox: ["protocol", "system"],
  effects: ["protocol"],
  engine: ["protocol", "state", "store", "effects"],
  cluster: ["protocol", "store", "engine"],
  http: ["protocol", "system", "engine"],
  build: ["protocol", "sdk", "system", "executor"],
  eslint: ["protocol", "system", "build"],
  server: [
    "protocol",
    "system",
    "store",
    "executor",
    "sql",
    "sandbox",
    "effects",
    "engine",
    "cluster",
    "http",
    "build",
  ],
  testing: [
    "protocol",
    "sdk",
    "runtime",
    "client",
    "store",
    "executor",
    "sql",
    "sandbox",
    "effects",
    "engine",
    "build",
  ],
  cli: ["protocol", "client", "system", "build", "server"],
};

/** These run in browsers or inside an agent's bundle. */
const PORTABLE = ["protocol", "state", "sdk", "runtime", "client", "operator"];

export default {
  forbidden: [
    ...Object.entries(LAYERS).map(([folder, allowed]) => ({
      name: `imports-of-${folder}`,
      severity: "error",
      from: { path: `^src/${folder}/` },
      to: { path: "^src/", pathNot: `^src/(${[folder, ...allowed].join("|")})/` },
    })),
    {
      name: "folder-has-a-layer",
      severity: "error",
      from: { path: "^src/", pathNot: `^src/(${Object.keys(LAYERS).join("|")})/` },
      to: {},
    },
    {
      name: "portable-code-imports-no-node-and-no-package",
      severity: "error",
      from: { path: `^src/(${PORTABLE.join("|")})/` },
      // The types of the AI SDK's model interface leave nothing in the output.
      to: { pathNot: "^src/|/@ai-sdk/provider/" },
    },
    {
      name: "console-uses-only-public-entry-points",
      severity: "error",
      from: { path: "^src/console/" },
      to: {
        path: "^src/(client|operator|react)/",
        pathNot: "^src/(client|operator|react)/index\\.ts$",
      },
    },
    {
      name: "engine-knows-neither-sql-nor-http",
      severity: "error",
      from: { path: "^src/engine/" },
      to: { path: "^src/store/(sqlite|postgres)/|^https?$|node_modules/(hono|pg|ws)/" },
    },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
  },
};
