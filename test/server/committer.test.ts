import { expect, it } from "vitest";
import { Committer } from "../../src/engine/log/committer.js";
import { systemClock } from "../../src/protocol/clock.js";

it("commits other branches during a bulky commit, and its own branch only after it", async () => {
  const stored = [];
  let finishBulky;
  async function commit(appends) {
    if (appends.some(({ blobs }) => blobs)) await new Promise((resolve) => (finishBulky = resolve));
    stored.push(...appends.map(({ key }) => key));
    return [];
  }
  const committer = new Committer({ commit }, systemClock, () => {});
  const logOf = (...appends) => ({
    takeAppend: () => ({ records: [], ...appends.shift() }),
    committed() {},
  });
  const uploader = logOf({ key: "file", blobs: [["f", new Uint8Array(2 ** 21)]] }, { key: "next" });

  committer.soon(uploader);
  committer.soon(logOf({ key: "neighbour" }));
  await expect.poll(() => stored).toEqual(["neighbour"]);
  committer.soon(uploader);
  committer.soon(logOf({ key: "later" }));
  await expect.poll(() => stored).toEqual(["neighbour", "later"]);
  expect(committer.isIdle).toBe(false);

  finishBulky();
  await expect.poll(() => stored.slice(2)).toEqual(["file", "next"]);
  expect(committer.isIdle).toBe(true);
});
