import type { ToolResultContent } from "../../protocol/content.js";
import type { FunctionTool, ToolOutcome } from "../../protocol/models.js";
import type { ToolContext } from "../../sdk/tool.js";
import type { Validation } from "./schemas.js";

/** A tool as the loop sees it, wherever it runs. */
export interface OfferedTool {
  definition: FunctionTool;
  /** Without it, the server checks the arguments against the JSON Schema. */
  validate?: (args: unknown) => Promise<Validation>;
  queue?: string;
  needsApproval(args: unknown, ctx: ToolContext): boolean | Promise<boolean>;
  run(args: unknown, ctx: ToolContext): Promise<ToolOutcome>;
}

/** A single text or JSON value stands for itself. */
export function outcomeOfContent(content: ToolResultContent[]): ToolOutcome {
  const only = content.length === 1 ? content[0] : undefined;
  if (only?.type === "text") return { result: only.text };
  if (only?.type === "json") return { result: only.value };
  return { result: content, status: "content" };
}

/**
 * The server does not check arguments against an outsider's schema that has patterns or references,
 * since that can take without end. The tool's owner has to.
 */
export function validatorForOutsider(schema: object): OfferedTool["validate"] {
  const isCostly = /"(pattern|patternProperties|\$ref)":/.test(JSON.stringify(schema));
  return isCostly ? async (value) => ({ value }) : undefined;
}

/** Providers take only these characters, and so many, in a tool's name. */
export function toolName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64);
}
