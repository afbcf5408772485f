/** Lists and calls the tools of a remote MCP server. Each request has a connection of its own. */
import type { ToolResultContent } from "../protocol/content.js";
import { OutcomeUnknownError, namedError } from "../protocol/errors.js";
import type { McpManifest } from "../protocol/manifest.js";
import type { McpResult, McpTool } from "../protocol/models.js";
import type { Fetch } from "./fetch.js";

const MAX_TOOL_PAGES = 20;

export interface McpTarget {
  name: string;
  server: McpManifest;
  /** With the settings filled in. */
  headers: Record<string, string>;
  fetch: Fetch;
  signal: AbortSignal;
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
  const { tools: only, needsApproval = false } = target.server;
  return withClient(target, async (client) => {
    const tools: McpTool[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages === 0 || (cursor && pages < MAX_TOOL_PAGES); pages++) {
      const page = await client.listTools({
        params: { cursor },
        options: { signal: target.signal },
      });
      for (const { name, description, inputSchema } of page.tools) {
        const needs = Array.isArray(needsApproval) ? needsApproval.includes(name) : needsApproval;
        tools.push({
          name,
          description,
          inputSchema: inputSchema as McpTool["inputSchema"],
          needsApproval: needs,
        });
      }
      cursor = page.nextCursor;
    }
    return tools.filter(({ name }) => only?.includes(name) ?? true);
  });
}

export function callMcpTool(
  target: McpTarget,
  name: string,
  args: Record<string, unknown>,
): Promise<McpResult> {
  return withClient(target, async (client) => {
    const definitions = { tools: [{ name, inputSchema: { type: "object" as const } }] };
    const { execute } = client.toolsFromDefinitions(definitions)[name]!;
    const options = { toolCallId: "", messages: [], abortSignal: target.signal };
    try {
      const result = (await execute(args, options)) as {
        content?: McpContent[];
        isError?: boolean;
      };
      return { content: (result.content ?? []).map(toContent), isError: result.isError === true };
    } catch (error) {
      // A JSON-RPC error is the server's answer. Anything else may have come after it acted.
      const { code, message } = error as { code?: unknown; message: string };
      if (typeof code === "number")
        return { content: [{ type: "text", text: message }], isError: true };
      throw mcpOutcomeUnknown(target.name, name);
    }
  });
}

export function mcpOutcomeUnknown(server: string, tool: string): OutcomeUnknownError {
  return new OutcomeUnknownError(
    `The call to ${tool} on the MCP server "${server}" was cut off, so it may or may not have ` +
      "taken effect. It was not sent again.",
  );
}

async function withClient<Result>(
  target: McpTarget,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const { name, server, headers, signal } = target;
  const { createMCPClient } = await import("@ai-sdk/mcp");
  const fetch = (url: unknown, init: RequestInit = {}): Promise<Response> =>
    target.fetch(new URL(String(url)), {
      ...init,
      signal: AbortSignal.any([signal, init.signal ?? signal]),
    });
  let client: Client | undefined;
  try {
    const transport = { type: "http", url: server.url, headers, redirect: "error", fetch } as const;
    client = await createMCPClient({ transport, onUncaughtError() {} });
    return await use(client);
  } catch (error) {
    if (error instanceof OutcomeUnknownError) throw error;
    const reason = (error as Error).message.slice(0, 300);
    throw namedError("McpError", `The MCP server "${name}" could not be used: ${reason}`);
  } finally {
    client?.close().catch(() => {});
  }
}

function toContent(item: McpContent): ToolResultContent {
  const text = item.text ?? item.resource?.text;
  if (text !== undefined) return { type: "text", text };
  if (item.data !== undefined && item.mimeType)
    return { type: "binary", mimeType: item.mimeType, data: item.data };
  return { type: "json", value: item };
}
