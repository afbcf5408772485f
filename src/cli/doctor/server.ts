import { Http } from "../../client/http/http.js";
import type { AgentError } from "../../client/index.js";
import type { Finding } from "../../server/findings.js";

const TIMEOUT_MS = 5000;

/** Whether a server is healthy, and takes the key if there is one. */
export async function checkServer(url: string, key: string | undefined): Promise<Finding> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const http = new Http(url, { token: key });
    await http.json("/health", { signal });
    if (key) await http.json("/agents", { signal });
    const detail = `${url} is healthy${key ? ", and takes the key" : ""}.`;
    return { check: "server", status: "ok", detail };
  } catch (cause) {
    const error = cause as AgentError;
    return {
      check: "server",
      status: "fault",
      detail: signal.aborted ? `${url} did not answer in ${TIMEOUT_MS / 1000} s.` : error.message,
      remedy:
        !signal.aborted && error.isUnauthorized()
          ? "Check --key or DORMER_KEY."
          : "Check --url or DORMER_URL, that the server is running, and its log.",
    };
  }
}
