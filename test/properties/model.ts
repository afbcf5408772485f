/** What branches should hold, worked out by copying everything at every message. */
import { bodyOf } from "./agent.js";

export class BranchModel {
  /** Each has its `text`, and the memory that a fork `before` or `after` it starts with. */
  messages = [];
  memory = { state: {}, tables: { left: [], right: [] } };

  constructor(readonly shared: { rows: object[] }) {}

  /** `text` is a list of steps, as JSON. */
  turn(text) {
    const before = { count: this.messages.length, memory: this.memory };
    this.messages.push({ text, turnText: text, before, after: this.memory });
    let said;
    for (const step of JSON.parse(text)) {
      if (step.kind === "fail") return;
      if (step.kind === "say")
        this.messages.push((said = { text: step.word, turnText: text, before }));
      else this.#apply(step);
      if (said) said.after = this.memory;
    }
  }

  forkAfter(index) {
    return this.#fork(index + 1, this.messages[index].after);
  }

  forkBefore(index) {
    const { count, memory } = this.messages[index].before;
    return this.#fork(count, memory);
  }

  #fork(count, memory) {
    const messages = this.messages.slice(0, count);
    return Object.assign(new BranchModel(this.shared), { messages, memory });
  }

  /** `memory` is replaced, never changed, so that earlier messages keep theirs. */
  #apply(step) {
    const { state, tables } = this.memory;
    if (step.kind === "set") this.memory = { state: { ...state, [step.key]: step.word }, tables };
    else if (step.alias === "shared") this.shared.rows = written(this.shared.rows, step);
    else
      this.memory = {
        state,
        tables: { ...tables, [step.alias]: written(tables[step.alias], step) },
      };
  }
}

function written(rows, step) {
  const { kind, id, word } = step;
  const body = bodyOf(step);
  if (kind === "insert") return [...rows, { id, word, body }].sort((a, b) => a.id - b.id);
  if (kind === "update") return rows.map((row) => (row.id % 3 === id % 3 ? { ...row, body } : row));
  if (kind === "remove") return rows.filter((row) => row.id % 4 !== id % 4);
  return rows;
}
