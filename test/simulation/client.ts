import { responseTo } from "../../src/client/answers.js";
import { Refusal } from "../../src/engine/refusal.js";
import { Viewer } from "../../src/testing/viewer.js";
import type { Simulation } from "./simulation.js";

/** A tab: it sends, answers, runs tools, drops its connection and resumes by its cursor. */
export class Client {
  viewer: Viewer;
  address;
  #connection;

  constructor(
    readonly simulation: Simulation,
    readonly sessionId: string,
    readonly id: string,
    readonly branchId = "main",
  ) {
    const principal = { caller: { kind: "user", id: "user", claims: {} }, isOperator: false };
    this.address = { principal, agentId: "agent", sessionId, branchId };
    this.viewer = new Viewer(
      "agent",
      id,
      new Set(["look"]),
      ({ requestId, arguments: { label } }) => {
        simulation.toolRuns.push(label);
        const response = {
          type: "CLIENT_TOOL_INVOKE_RESPONSE",
          requestId,
          success: true,
          content: [],
        };
        this.#attempt((conversations) => conversations.respond(this.address, response));
      },
    );
    this.viewer.close = () => (this.#connection = undefined);
  }

  connect() {
    if (this.#connection) return;
    const connection = (this.#connection = { unsubscribe: undefined });
    this.#attempt(async (conversations) => {
      try {
        connection.unsubscribe = await conversations.subscribe(
          this.address,
          this.viewer,
          this.viewer.cursor,
        );
      } catch (error) {
        if (this.#connection === connection) this.#connection = undefined;
        throw error;
      }
    });
  }

  disconnect() {
    if (!this.#connection?.unsubscribe) return;
    this.#connection.unsubscribe();
    this.#connection = undefined;
  }

  send(name, steps) {
    this.#submitNew(name, { type: "USER_TEXT_INPUT", text: [name, ...steps].join(" ") }, steps);
  }

  hint(name) {
    this.#submitNew(name, { type: "hint", payload: { name } });
  }

  resendAny() {
    const input = this.simulation.pick([...this.simulation.inputs.values()]);
    if (input && !input.isEdit) input.client.submit(input);
  }

  submit(input) {
    const { simulation } = this;
    this.#attempt(async (conversations) => {
      const { runtimeRunId } = await conversations.submit(
        this.address,
        structuredClone(input.sent),
      );
      if ((input.runId ??= runtimeRunId) !== runtimeRunId) {
        simulation.violations.push(`Once: ${input.name} was acknowledged with two run ids.`);
      }
    });
  }

  answerAny() {
    const { simulation } = this;
    const request = simulation.pick(this.viewer.conversation.requests);
    if (!request) return;
    const isPermission = request.type === "PERMISSION_REQUEST";
    const approved = simulation.chance(0.7);
    const response = responseTo(request, isPermission ? approved : "an answer");
    this.#attempt(async (conversations) => {
      const { accepted } = await conversations.respond(this.address, response);
      if (!accepted || !isPermission) return;
      if (simulation.answers.has(request.functionName)) {
        simulation.violations.push(`Once: ${request.functionName} was decided twice.`);
      }
      simulation.answers.set(request.functionName, approved);
    });
  }

  stop() {
    const runtimeRunId = this.viewer.conversation.activeRunId;
    if (runtimeRunId)
      this.#attempt((conversations) => conversations.interrupt(this.address, { runtimeRunId }));
  }

  /** Forks after any message, or edits one of the user's into a new script. */
  forkAny(name, steps) {
    const { simulation } = this;
    const message = simulation.pick(this.viewer.conversation.messages);
    if (!message) return;
    const client = new Client(simulation, this.sessionId, name, name);
    const fork = { source: this, client, request: { newBranchId: name } };
    if (message.role === "user" && simulation.chance(0.6)) {
      const sent = { text: [name, ...steps].join(" "), responderId: name };
      Object.assign(fork.request, { beforeMessageId: message.id, resend: sent });
      simulation.inputs.set(name, { name, steps, client, sent, isEdit: true });
    } else {
      Object.assign(fork.request, { fromMessageId: message.id });
    }
    simulation.forks.push(fork);
    this.requestFork(fork);
  }

  requestFork({ client, request }) {
    const { simulation } = this;
    this.#attempt(async (_, { branching }) => {
      const made = await branching.fork(this.address, request).catch((error) => {
        // An earlier request made it, and its answer was lost.
        if (error.code !== "BranchExists") throw error;
      });
      if (made?.runtimeRunId) simulation.inputs.get(client.id).runId = made.runtimeRunId;
      if (!simulation.clients.includes(client)) simulation.clients.push(client);
      client.connect();
    });
  }

  configure(level) {
    const { levels } = this.simulation;
    this.#attempt(async (_, { configuration }) => {
      await configuration.change(this.address, { level });
      levels.set(this.sessionId, Math.max(level, levels.get(this.sessionId) ?? 0));
    });
  }

  #submitNew(name, fields, steps?) {
    // Ids in no order make the server look each one up.
    const inputId = `${this.simulation.upTo(10)}-${name}`;
    const input = { name, steps, client: this, sent: { ...fields, inputId, responderId: this.id } };
    this.simulation.inputs.set(name, input);
    this.submit(input);
  }

  /** A refusal or a crash is part of life. Any other error is a fault of the server's. */
  #attempt(action) {
    const { world, violations } = this.simulation;
    const { engine } = world;
    action(engine.conversations, engine).catch((error) => {
      if (error instanceof Refusal || error.message === "The server has crashed.") return;
      violations.push(error.stack);
    });
  }
}
