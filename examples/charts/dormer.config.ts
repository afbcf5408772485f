import { defineAgent } from "dormer/config";

export default defineAgent({ id: "charts", version: "1.0.0", sandboxes: { timeoutMs: 20_000 } });
