import { BaseAgent } from "../../src/sdk/index.js";

export const MIGRATION = `
  CREATE TABLE items (id INTEGER PRIMARY KEY, word TEXT NOT NULL, body TEXT NOT NULL);
  CREATE INDEX items_by_word ON items (word);
  CREATE VIRTUAL TABLE words USING fts5 (word);
  CREATE TRIGGER added AFTER INSERT ON items BEGIN
    INSERT INTO words (rowid, word) VALUES (new.id, new.word);
  END;
  CREATE TRIGGER removed AFTER DELETE ON items BEGIN DELETE FROM words WHERE rowid = old.id; END;`;

const INSERT = "INSERT INTO items VALUES (?, ?, ?)";

export const bodyOf = ({ word, repeats }) => word.repeat(repeats);

/** Each text is a list of steps, as JSON. */
export class Keeper extends BaseAgent {
  async onMessage(ctx, { text }) {
    for (const step of JSON.parse(text)) await this[step.kind](ctx, step);
  }

  set(ctx, { key, word }) {
    ctx.state[key] = word;
  }

  say(ctx, { word }) {
    return ctx.sendMessage(word);
  }

  insert(ctx, step) {
    return ctx.cubby(step.alias).exec(INSERT, [step.id, step.word, bodyOf(step)]);
  }

  update(ctx, step) {
    const sql = "UPDATE items SET body = ? WHERE id % 3 = ?";
    return ctx.cubby(step.alias).exec(sql, [bodyOf(step), step.id % 3]);
  }

  remove(ctx, { alias, id }) {
    return ctx.cubby(alias).exec("DELETE FROM items WHERE id % 4 = ?", [id % 4]);
  }

  /** The second statement fails, so the first must leave nothing behind. */
  async conflict(ctx, step) {
    const insert = [INSERT, [step.id, step.word, bodyOf(step)]];
    await ctx
      .cubby(step.alias)
      .batch([insert, insert])
      .catch((error) => {
        if (error.name !== "SqlError") throw error;
      });
  }

  fail() {
    throw new Error("as scripted");
  }
}
