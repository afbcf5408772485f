import type { ToolResultContent } from "../../protocol/content.js";
import type { FunctionTool, ToolOutcome } from "../../protocol/models.js";
import type { ToolContext } from "../../sdk/tool.js";
import type { Validation } from "./schemas.js";

/** A tool as the loop sees it, wherever it runs. */
export interface OfferedTool {
  definition: FunctionTool;
  /** Without it, the server checks the arguments against the JSON Schema. */
  validate?: (args: unknown) => Promise<Validation>;
  needsApproval(args: unknown, ctx: ToolContext): boolean | Promise<boolean>;
  run(args: unknown, ctx: ToolContext): Promise<ToolOutcome>;
}

/** A single text or JSON value stands for itself. */
export function outcomeOfContent(content: ToolResultContent[]): ToolOutcome {
  const [only] = content;
  if (content.length !== 1 || only?.type === "binary")
    return { result: content, status: "content" };
  return { result: only?.type === "text" ? only.text : only?.value };
}

/** Providers take only these characters, and so many, in a tool's name. */
export function toolName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64);
}
