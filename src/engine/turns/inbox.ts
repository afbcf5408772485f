/** Decides whether a branch takes an input or a Stop: once each, in order, within its bounds. */
import { USER_MESSAGE } from "../../protocol/contract.js";
import { flat } from "../../protocol/flat.js";
import type { InputReceipt } from "../../protocol/inputs.js";
import type { AgentManifest } from "../../protocol/manifest.js";
import type { Branch } from "../branch.js";
import { toAttachment } from "../door/files.js";
import { idAt } from "../log/ids.js";
import type { Input, StopRequest } from "../log/records.js";
import { Refusal } from "../refusal.js";

export type NewInput = Omit<Input, "runId" | "time"> & { attachmentIds?: string[] };

export const SUPERSEDED: StopRequest = { reason: "A newer input arrived.", source: "System" };

export class Inbox {
  /** Inputs that are behind a look-up of an `inputId`, and so must wait their turn. */
  #waiting = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly branch: Branch) {}

  get isIdle(): boolean {
    return this.#waiting === 0;
  }

  /** Resolves once the input is on disk. */
  async submit(input: NewInput, manifest: AgentManifest): Promise<InputReceipt> {
    const { log } = this.branch;
    const isDecidable = this.#waiting === 0 && this.#isCertainlyNew(input);
    const runtimeRunId = isDecidable
      ? this.#admit(input, manifest)
      : await this.#admitInOrder(input, manifest);
    await log.stored();
    return { runtimeRunId };
  }

  runOf(inputId: string): Promise<string | undefined> {
    return this.branch.log.findMark(markOf({ inputId }));
  }

  /** Queues an input without any check. Returns the id of the run that will handle it. */
  enqueue(fields: NewInput): string {
    const { branch } = this;
    const { log, turn } = branch;
    const time = (log.lastActivity = branch.services.clock.now());
    const input: Input = { runId: idAt(log.key, log.head.position), time, ...fields };
    log.append(["input", input]);
    if (turn?.listensFor(input)) {
      turn.hear();
      return turn.input.runId;
    }
    branch.advance();
    // An input that starts at once is committed with its first output.
    if (branch.turn?.input !== input) log.flush();
    return input.runId;
  }

  /** Stops the named run, active or queued; or else the one that is next to finish. */
  async interrupt(request: StopRequest, runId: string | undefined): Promise<void> {
    if (this.#waiting > 0) await this.#last;
    const { log, turn, transcript, services } = this.branch;
    if (turn && (runId ?? turn.input.runId) === turn.input.runId) {
      turn.stop(request);
      return log.flushed();
    }
    const queued = log.ledger.queue.find((input) => (runId ?? input.runId) === input.runId);
    if (queued) {
      log.append(["dequeue", queued.runId]);
      transcript.cancelRun(queued, services.clock.now(), request);
    }
    await log.flushed();
    if (queued) return;
    const what = runId ? `The run "${runId}" is not active or queued` : "No run is active";
    throw new Refusal("BranchRunNotActive", `${what}, so there is nothing to stop.`);
  }

  #isCertainlyNew({ inputId }: NewInput): boolean {
    return inputId === undefined || inputId > this.branch.log.ledger.greatestInputId;
  }

  #admitInOrder(input: NewInput, manifest: AgentManifest): Promise<string> {
    const { log } = this.branch;
    this.#waiting++;
    const admitted = this.#last.then(async () => {
      try {
        const earlier = this.#isCertainlyNew(input) ? undefined : await log.findMark(markOf(input));
        return earlier ?? this.#admit(input, manifest);
      } finally {
        this.#waiting--;
      }
    });
    this.#last = admitted.catch(() => {});
    return admitted;
  }

  #admit({ attachmentIds, ...input }: NewInput, { lifecycle, limits }: AgentManifest): string {
    const { log, turn, questions, files } = this.branch;
    const { queue } = log.ledger;
    log.requireOpen();
    if (queue.length >= limits.queueLength && (turn || queue.length > 0)) {
      const message = `${queue.length} inputs are already waiting on this branch. Send it later.`;
      throw new Refusal("QueueFull", message);
    }

    const isText = input.type === USER_MESSAGE;
    if (attachmentIds) {
      const attachments = attachmentIds.map((id) => toAttachment(files.require(id)));
      input.payload = { ...(input.payload as object), attachments };
    }
    if ((turn || queue.length > 0) && !turn?.listensFor(input)) {
      if (lifecycle.whenBusy === "interrupt") turn?.stop(SUPERSEDED);
      else if (isText && questions.awaitsPerson) questions.overtake();
      else if (lifecycle.whenBusy === "reject") {
        const message = "A run is active on this branch. Wait for it to end, or stop it.";
        throw new Refusal("BranchRunActive", message);
      }
    }
    const runId = this.enqueue(input);
    if (input.inputId !== undefined) log.mark(markOf(input), runId);
    return runId;
  }
}

function markOf({ inputId }: Pick<NewInput, "inputId">): string {
  return flat("input:", String(inputId));
}
