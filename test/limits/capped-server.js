/** Starts a server with the options that its parent process sends, and sends back its URL. */
import { startServer } from "../../dist/server/index.js";

process.once("message", async (options) => {
  const { url } = await startServer({ ...options, port: 0, onLog() {} });
  process.send(url);
});
process.on("disconnect", () => process.exit());
