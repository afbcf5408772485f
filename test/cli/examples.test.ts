import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { scratchFolder } from "../support/server.js";
import { ROOT, lineWith, paste, whenReady } from "./processes.js";

it("starts both examples with the start script, and they answer the lines it prints", async () => {
  const { start } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).scripts;
  const dev = await whenReady(paste(`${start} --port 0 --data ${scratchFolder()}`, { cwd: ROOT }));
  const talk = (agent, input) =>
    paste(lineWith(dev.stdout, ` chat ${agent} `), { cwd: ROOT, input }).exit;

  const notes = await talk("notes", "milk\neggs\nclear\nn\nlist\nclear\ny\nlist\n");
  expect(notes.stdout.split("\n")).toEqual([
    expect.stringContaining("Saved note 1."),
    expect.stringContaining("Saved note 2."),
    "I kept your notes.",
    "1. milk",
    "2. eggs",
    "Your notes are gone.",
    expect.stringContaining("No notes yet."),
    "",
  ]);
  expect((await talk("echo", "hi\n")).stdout).toBe('You said: hi\n[echoed] {"characters":2}\n');
});
