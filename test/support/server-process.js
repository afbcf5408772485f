/** Serves the bundles in a JSON file, and tells its parent process its URL and its log lines. */
import { readFileSync } from "node:fs";
import { startServer } from "../../dist/server/index.js";

const [options, bundlesFile] = process.argv.slice(2);
const agents = JSON.parse(readFileSync(bundlesFile, "utf8"));
const onLog = (line) => process.send({ line });
const { url } = await startServer({ ...JSON.parse(options), agents, port: 0, onLog });
process.send({ url });
process.on("disconnect", () => process.exit());
