import { BaseAgent, DeltaState, type AgentContext, type AgentInput } from "dormer";

interface Notebook {
  notes: string[];
}

class NotebookState extends DeltaState<Notebook> {
  /** Clients may read these keys, and follow them as they change. */
  static shared = ["notes"];

  protected defaults(): Notebook {
    return { notes: [] };
  }
}

export default class Notes extends BaseAgent<Notebook> {
  static State = NotebookState;

  async onMessage(ctx: AgentContext<Notebook>, input: AgentInput) {
    const text = input.text.trim();
    if (text.toLowerCase() === "list") return this.list(ctx);
    if (text.toLowerCase() === "clear") return this.clear(ctx);

    // This is all it takes to save: the note is on disk before the reply is shown.
    const number = ctx.state.notes.push(text);
    await say(ctx, `Saved note ${number}. Say "list" to read your notes, or "clear" to drop them.`);
  }

  private async list(ctx: AgentContext<Notebook>) {
    const lines = ctx.state.notes.map((note, index) => `${index + 1}. ${note}`);
    await say(ctx, lines.join("\n") || "No notes yet. Tell me something to keep.");
  }

  private async clear(ctx: AgentContext<Notebook>) {
    // Kill the server while this waits, start it again, and answer: the turn goes on from here.
    const { approved } = await ctx.requestPermission({
      name: "clear_notes",
      description: "Delete all your notes?",
    });
    if (approved) ctx.state.notes = [];
    await say(ctx, approved ? "Your notes are gone." : "I kept your notes.");
  }
}

/** Streams text a word at a time, as a model would. */
async function say(ctx: AgentContext<Notebook>, text: string) {
  const message = await ctx.sendMessage();
  for (const word of text.split(/(?<=\s)/)) {
    await message.streamToken(word);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}
