/** Shorthand for harnesses, results and responses. */
import type { ToolResultContent } from "../../protocol/content.js";
import type { ClientToolInvokeResponse } from "../../protocol/inputs.js";
import type {
  ClientToolAugmentation,
  ClientToolDefinition,
  ClientToolHarness,
} from "../../protocol/run-config.js";

export type HarnessOptions = Omit<ClientToolHarness, "name" | "tools" | "startCollapsed">;

/** The model sees one tool with this description, and the real tools once it has called that. */
export function createCollapsedToolHarness(
  name: string,
  description: string,
  tools: ClientToolDefinition[],
  options?: Omit<HarnessOptions, "description">,
): ClientToolHarness {
  return { ...options, name, description, tools, startCollapsed: true };
}

export function createExpandedToolHarness(
  name: string,
  tools: ClientToolDefinition[],
  options?: HarnessOptions,
): ClientToolHarness {
  return { ...options, name, tools, startCollapsed: false };
}

export function createTextResult(text: string): ToolResultContent[] {
  return [{ type: "text", text }];
}

export function createJsonResult(value: unknown): ToolResultContent[] {
  return [{ type: "json", value }];
}

export function createSuccessResponse(
  requestId: string,
  content: ToolResultContent[],
  augmentation?: ClientToolAugmentation,
): ClientToolInvokeResponse {
  return { type: "CLIENT_TOOL_INVOKE_RESPONSE", requestId, content, success: true, augmentation };
}

export function createTextResponse(
  requestId: string,
  text: string,
  augmentation?: ClientToolAugmentation,
): ClientToolInvokeResponse {
  return createSuccessResponse(requestId, createTextResult(text), augmentation);
}

export function createJsonResponse(
  requestId: string,
  value: unknown,
  augmentation?: ClientToolAugmentation,
): ClientToolInvokeResponse {
  return createSuccessResponse(requestId, createJsonResult(value), augmentation);
}

export function createErrorResponse(
  requestId: string,
  errorMessage: string,
): ClientToolInvokeResponse {
  return { ...createSuccessResponse(requestId, []), success: false, errorMessage };
}
