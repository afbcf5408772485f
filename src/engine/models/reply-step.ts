/** One model call of `ctx.reply`. Its message and its result are stored in the same commit. */
import { describeError } from "../../protocol/errors.js";
import type { Metered, Prompt, ReplyStepCall, ReplyStepResult } from "../../protocol/models.js";
import type { Branch } from "../branch.js";
import type { Performance } from "../door/performance.js";
import { modelMessageId } from "../log/ids.js";
import { compact } from "./compaction.js";
import { ModelCaller } from "./model-call.js";
import { ModelMessage } from "./model-message.js";
import type { RecalledMessage } from "./recollection.js";
import { toStrictPrompt, userText } from "./strict-prompt.js";
import { BYTES_PER_TOKEN, tokensOf } from "./tokens.js";
import { checkToolCalls } from "./tool-calls.js";

const MAX_SHRINKS = 5;
/** However long the prompt may be, one tool's result may take only this much of it. */
const RESULT_SHARE = 1 / 4;

export async function replyStep(
  call: ReplyStepCall,
  performance: Performance,
): Promise<ReplyStepResult> {
  return new ReplyStep(call, performance).run();
}

class ReplyStep {
  readonly #branch: Branch;
  readonly #caller: ModelCaller;
  readonly #message: ModelMessage;
  readonly #calls: Metered[] = [];
  /** The prompt last sent. */
  #prompt: Prompt | undefined;
  #maxTokens: number;
  #shrinks = 0;
  #showsOldFiles = true;

  constructor(
    private readonly call: ReplyStepCall,
    private readonly performance: Performance,
  ) {
    const { alias, replyId, step, compaction } = call;
    this.#branch = performance.instance.branch;
    this.#caller = new ModelCaller(performance, alias);
    this.#message = new ModelMessage(this.#branch, modelMessageId(replyId, step), step);
    this.#maxTokens = compaction?.maxTokens ?? Infinity;
  }

  async run(): Promise<ReplyStepResult> {
    const message = this.#message;
    message.retract();
    this.performance.signal.addEventListener("abort", () => message.abandon("stopped"));
    for (;;) {
      try {
        return await this.#ask();
      } catch (error) {
        if (this.#trimPrompt(error)) continue;
        if (!this.performance.signal.aborted) message.abandon("failed");
        throw error;
      }
    }
  }

  async #ask(): Promise<ReplyStepResult> {
    const { call } = this;
    const message = this.#message;
    this.#prompt = undefined;
    const history = await this.#recall();
    const before = [...call.preamble, ...(call.messages ?? this.#notes())];
    const prompt = toStrictPrompt(before, history, {
      files: this.#branch.files,
      showsOldFiles: this.#showsOldFiles,
      maxResultChars: this.#maxTokens * RESULT_SHARE * BYTES_PER_TOKEN,
    });
    this.#prompt = prompt;
    this.#calls.push(await this.#caller.stream({ ...call.options, prompt }, message));
    this.performance.signal.throwIfAborted();

    const toolCalls = checkToolCalls(message.toolCalls, call, history);
    const { text, finishReason } = message;
    message.complete(toolCalls);
    return { text, toolCalls, finishReason, calls: this.#calls };
  }

  /** Returns whether the next prompt will lack something that may have caused the error. */
  #trimPrompt(error: unknown): boolean {
    const { name } = describeError(error);
    const { compaction, messages } = this.call;
    if (name === "ContextOverflowError" && compaction && !messages) {
      const refused = this.#prompt ? tokensOf(this.#prompt) : Infinity;
      this.#maxTokens = Math.min(this.#maxTokens, refused) / 2;
      return this.#shrinks++ < MAX_SHRINKS && this.#message.retract();
    }
    // One file that the provider cannot read must not end the conversation for good.
    if (name !== "ModelRequestError" || !this.#showsOldFiles) return false;
    this.#showsOldFiles = false;
    return hasOldFiles(this.#prompt ?? []);
  }

  /** The branch's messages that go into the prompt, summarising older ones first if need be. */
  async #recall(): Promise<RecalledMessage[]> {
    const { recollection } = this.#branch;
    const { replyId, compaction, messages: given } = this.call;
    const messages = await recollection.read();
    if (given) return messages.filter(({ id }) => id.startsWith(`${replyId}-`));
    if (!compaction || this.#sizeWith(messages) <= this.#maxTokens) return messages;

    const calls = await compact(this.performance, compaction.model, messages, this.#maxTokens);
    this.#calls.push(...calls);
    return recollection.read();
  }

  #sizeWith(messages: RecalledMessage[]): number {
    const maxResultTokens = this.#maxTokens * RESULT_SHARE;
    let size = tokensOf([this.call.preamble, this.call.options.tools, this.#notes()]);
    for (const { role, tokens } of messages) {
      size += role === "tool" ? Math.min(tokens, maxResultTokens) : tokens;
    }
    return size;
  }

  #notes(): Prompt {
    const { summary } = this.#branch.log.ledger;
    return summary ? [userText(`[Notes on the conversation so far]\n${summary.text}`)] : [];
  }
}

/** Whether there is a file before the user's latest message. */
function hasOldFiles(prompt: Prompt): boolean {
  const earlier = prompt.filter((message) => message.role === "user").slice(0, -1);
  return earlier.some(({ content }) => content.some(({ type }) => type === "file"));
}
