import { BaseAgent, type AgentInput, type Context } from "dormer";
import { SQL_WINDOW } from "../../../../lib/spec.mjs";

export default class Notes extends BaseAgent {
  override async onMessage(ctx: Context, { text }: AgentInput): Promise<void> {
    const notes = ctx.cubby("notes");
    await notes.exec("INSERT INTO notes (text) VALUES (?)", [text]);
    const rows = await notes.query("SELECT id, text FROM notes ORDER BY id DESC LIMIT ?", [
      SQL_WINDOW,
    ]);
    await ctx.emit("rows", rows);
  }
}
