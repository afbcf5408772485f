/** What the user's client offers during one reply: its tools, in harnesses, and its context. */
import type { ClientToolResult } from "../../protocol/effects.js";
import { isRecord } from "../../protocol/json.js";
import type { Prompt, ToolOutcome } from "../../protocol/models.js";
import type {
  ClientSkill,
  ClientToolAugmentation,
  ClientToolDefinition,
  ClientToolHarness,
  ClientToolInput,
  ContextItem,
} from "../../protocol/run-config.js";
import type { Effects } from "../effects.js";
import {
  type OfferedTool,
  outcomeOfContent,
  toolName,
  validatorForOutsider,
} from "./offered-tool.js";

const NO_ARGUMENTS = { type: "object", properties: {} } as const;

export class ClientTools {
  readonly #harnesses = new Map<string, ClientToolHarness>();
  /** The harnesses and skills that the model has opened. */
  readonly #opened: Set<string>;
  readonly #hidden: Set<string>;
  readonly #context = new Map<string, ContextItem>();
  #state: unknown;

  constructor(
    private readonly effects: Effects,
    input: ClientToolInput = {},
  ) {
    this.#opened = new Set(input.expandedContainers);
    this.#hidden = new Set(input.hiddenTools);
    this.#augment({
      injectToolHarnesses: input.clientToolHarnesses,
      addContext: input.context,
      updateState: input.state,
    });
  }

  /** A collapsed harness shows one tool, which opens it. */
  offered(): OfferedTool[] {
    return [...this.#harnesses.values()].flatMap((harness) => {
      if (!this.#opened.has(harness.name)) return [this.#opener(harness)];
      const tools = harness.tools.filter(({ name }) => !this.#hidden.has(name));
      const skills = (harness.skills ?? []).filter(({ name }) => !this.#opened.has(name));
      return [
        ...tools.map((tool) => this.#offer(tool)),
        ...skills.map((skill) => this.#opener(skill)),
      ];
    });
  }

  /** It comes from the user's machine, so it is said in the user's voice, not the system's. */
  prompt(): Prompt {
    const lines: string[] = [];
    for (const harness of this.#harnesses.values()) {
      for (const { name, systemPrompt } of [harness, ...(harness.skills ?? [])]) {
        if (systemPrompt && this.#opened.has(name)) lines.push(systemPrompt);
      }
    }
    for (const { description, value } of this.#context.values()) {
      lines.push(`${description}: ${JSON.stringify(value)}`);
    }
    if (this.#state !== undefined) lines.push(`State: ${JSON.stringify(this.#state)}`);
    const text = `Notes from the app that I am using:\n${lines.join("\n")}`;
    return lines.length === 0 ? [] : [{ role: "user", content: [{ type: "text", text }] }];
  }

  async call(name: string, args: unknown, callId: string): Promise<ToolOutcome> {
    const { content, augmentation } = await this.effects.call<ClientToolResult>({
      kind: "clientTool",
      name,
      arguments: args as Record<string, unknown>,
      callId,
    });
    if (augmentation) this.#augment(augmentation);
    return outcomeOfContent(content);
  }

  #offer(tool: ClientToolDefinition): OfferedTool {
    const { name, description, parametersSchema, requiresPermission = false } = tool;
    const inputSchema = { ...NO_ARGUMENTS, ...parametersSchema };
    return {
      definition: { type: "function", name: toolName(name), description, inputSchema },
      validate: validatorForOutsider(inputSchema),
      needsApproval: () => requiresPermission,
      run: (args, { toolCallId }) => this.call(name, args, toolCallId),
    };
  }

  #opener(container: ClientToolHarness | ClientSkill): OfferedTool {
    const { description } = container;
    const name = toolName(container.name);
    return {
      definition: { type: "function", name, description, inputSchema: NO_ARGUMENTS },
      needsApproval: () => false,
      run: async () => ({ result: this.#open(container) }),
    };
  }

  /** Returns what the model is told. */
  #open(container: ClientToolHarness | ClientSkill): string {
    const { name, functionResult, references = [], documents = [] } = container as ClientSkill;
    this.#opened.add(name);
    for (const reference of references) {
      if (reference.ToolHarnessName) this.#opened.add(reference.ToolHarnessName);
      this.#hidden.delete(reference.toolName);
    }
    const opening = functionResult ?? `${name} is open, and its tools can be called.`;
    const texts = documents.map(
      ({ description, content, url }) => `${description}: ${content ?? url}`,
    );
    return [opening, ...texts].join("\n\n");
  }

  #augment(change: ClientToolAugmentation): void {
    for (const harness of change.injectToolHarnesses ?? []) {
      this.#harnesses.set(harness.name, harness);
      if (!harness.startCollapsed) this.#opened.add(harness.name);
    }
    change.removeToolHarnesses?.forEach((name) => this.#harnesses.delete(name));
    change.expandToolHarnesses?.forEach((name) => this.#opened.add(name));
    change.collapseToolHarnesses?.forEach((name) => this.#opened.delete(name));
    change.hideTools?.forEach((name) => this.#hidden.add(name));
    change.showTools?.forEach((name) => this.#hidden.delete(name));
    change.removeContext?.forEach((key) => this.#context.delete(key));
    change.addContext?.forEach((item) => this.#context.set(item.key ?? item.description, item));
    this.#state = change.updateState ?? this.#state;
    const { patchState } = change;
    if (!isRecord(patchState)) return;
    this.#state = isRecord(this.#state) ? { ...this.#state, ...patchState } : patchState;
  }
}
