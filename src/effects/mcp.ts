/** Lists and calls the tools of a remote MCP server. Each request has a connection of its own. */
import type { Clock } from "../protocol/clock.js";
import type { ToolResultContent } from "../protocol/content.js";
import { OutcomeUnknownError, namedError } from "../protocol/errors.js";
import type { McpManifest } from "../protocol/manifest.js";
import type { McpResult, McpTool } from "../protocol/models.js";
import { anySignal } from "./any-signal.js";
import type { Fetch } from "./fetch.js";
import { withoutSecrets } from "./models/failures.js";

const MAX_TOOL_PAGES = 20;
const MAX_REASON_CHARS = 300;
/** HTTP statuses with which a request never reached its tool. */
const TURNED_DOWN: unknown[] = [401, 403, 404, 413, 429];

export interface McpTarget {
  name: string;
  server: McpManifest;
  /** With the settings filled in. */
  headers: Record<string, string>;
  /** Kept out of error messages, which may reach clients. */
  secrets: string[];
  fetch: Fetch;
  clock: Clock;
  signal: AbortSignal;
  timeoutMs: number;
}

interface McpAnswer {
  content?: McpContent[];
  structuredContent?: unknown;
  isError?: boolean;
}

interface McpFailure {
  code?: unknown;
  statusCode?: unknown;
  message: string;
}

interface McpContent {
  type: string;
  text?: string;
  data?: string;
  mimeType?: string;
  resource?: { text?: string };
}

type Client = Awaited<ReturnType<typeof import("@ai-sdk/mcp").createMCPClient>>;

export function listMcpTools(target: McpTarget): Promise<McpTool[]> {
  const { tools: only, needsApproval: guarded = false } = target.server;
  return withClient(target, async (client, signal) => {
    const tools: McpTool[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages < MAX_TOOL_PAGES; pages++) {
      const page = await client.listTools({ params: { cursor }, options: { signal } });
      for (const { name, description, inputSchema } of page.tools) {
        if (only && !only.includes(name)) continue;
        const needsApproval = Array.isArray(guarded) ? guarded.includes(name) : guarded;
        tools.push({ name, description, inputSchema, needsApproval } as McpTool);
      }
      cursor = page.nextCursor;
      if (!cursor) break;
    }
    return tools;
  });
}

/** The tool's schema says which of the arguments the server also wants as headers. */
export async function callMcpTool(
  target: McpTarget,
  { name, inputSchema }: Pick<McpTool, "name" | "inputSchema">,
  args: Record<string, unknown>,
): Promise<McpResult> {
  const result = await withClient<McpResult>(target, async (client, abortSignal) => {
    const definitions = { tools: [{ name, inputSchema: inputSchema as { type: "object" } }] };
    const { execute } = client.toolsFromDefinitions(definitions)[name]!;
    try {
      const answer = await execute(args, {
        toolCallId: "",
        messages: [],
        context: {},
        abortSignal,
      });
      return toResult(answer as McpAnswer);
    } catch (error) {
      // A JSON-RPC error is the server's answer. Anything else may have come after it acted.
      const { code, statusCode, message } = error as McpFailure;
      if (TURNED_DOWN.includes(statusCode)) throw error;
      const isAnswer = typeof code === "number" && !(error instanceof DOMException);
      if (!isAnswer) throw mcpOutcomeUnknown(target.name, name);
      return { content: [{ type: "text", text: message }], isError: true };
    }
  });
  if (!result.isError) return result;
  const hide = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? withoutSecrets(value, target.secrets) : value;
  return JSON.parse(JSON.stringify(result, hide)) as McpResult;
}

export function mcpOutcomeUnknown(server: string, tool: string): OutcomeUnknownError {
  return new OutcomeUnknownError(
    `The call to ${tool} on the MCP server "${server}" was cut off, so it may or may not have ` +
      "taken effect. It was not sent again.",
  );
}

async function withClient<Result>(
  target: McpTarget,
  use: (client: Client, signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const { name, timeoutMs } = target;
  const deadline = new AbortController();
  const cancelDeadline = target.clock.after(timeoutMs, () => deadline.abort());
  const signal = anySignal(target.signal, deadline.signal);
  let client: Client | undefined;
  try {
    client = await connect(target, signal);
    return await use(client, signal);
  } catch (error) {
    if (error instanceof OutcomeUnknownError) throw error;
    const reason = deadline.signal.aborted
      ? `it did not answer within ${timeoutMs} ms`
      : withoutSecrets((error as Error).message, target.secrets).slice(0, MAX_REASON_CHARS);
    throw namedError("McpError", `The MCP server "${name}" could not be used: ${reason}`);
  } finally {
    cancelDeadline();
    client?.close().catch(() => {});
  }
}

async function connect(target: McpTarget, signal: AbortSignal): Promise<Client> {
  const { server, headers } = target;
  const { createMCPClient } = await import("@ai-sdk/mcp");
  const fetch = (url: unknown, init: RequestInit = {}): Promise<Response> =>
    target.fetch(new URL(String(url)), {
      ...init,
      signal: init.signal ? anySignal(signal, init.signal) : signal,
    });
  const transport = { type: "http", url: server.url, headers, redirect: "error", fetch } as const;
  return createMCPClient({ transport, onUncaughtError() {} });
}

function toResult({ content = [], structuredContent, isError = false }: McpAnswer): McpResult {
  if (content.length === 0 && structuredContent !== undefined) {
    return { content: [{ type: "json", value: structuredContent }], isError };
  }
  return { content: content.map(toContent), isError };
}

function toContent(item: McpContent): ToolResultContent {
  const { text = item.resource?.text, data, mimeType } = item;
  if (text !== undefined) return { type: "text", text };
  if (data !== undefined && mimeType) return { type: "binary", mimeType, data };
  return { type: "json", value: item };
}
