/** Pastes the tutorial's commands into a shell that has the packed package installed. */
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { ROOT, paste } from "../cli/processes.js";
import { scratchFolder } from "../support/server.js";

const page = readFileSync(`${ROOT}docs/tutorial.md`, "utf8");
const blocks = [...page.matchAll(/^```(sh|ts)\n([^]*?)^```/gm)];

/** Stands for the second terminal. A server that is running there is killed first. */
const inSecondTerminal = (command) => `
  [ -z "$SERVER" ] || { kill -9 $SERVER; wait $SERVER; }
  : > "$TOP/log"
  (cd "$TOP" && exec ${command.trim()} > log) &
  SERVER=$!
  until grep -q "is ready" "$TOP/log"; do kill -0 $SERVER || exit; sleep 0.1; done
  export DORMER_URL=$(sed -n 's/.*"url":"\\([^"]*\\)".*/\\1/p' "$TOP/log")
`;

function asShell([, language, text]) {
  if (language === "ts") return `cat > src/index.ts <<'END'\n${text}END\n`;
  return text.startsWith("dormer serve") ? inSecondTerminal(text) : text;
}

it("goes from dormer init to a turn that outlives a crash", { timeout: 600_000 }, async () => {
  const [prefix, cwd] = [scratchFolder(), scratchFolder()];
  const install = `npm pack --ignore-scripts --silent ${ROOT} &&
    npm install --global --ignore-scripts --prefix . ./dormer-*.tgz`;
  expect(await paste(install, { cwd: prefix }).exit).toMatchObject({ code: 0 });

  const script = blocks.map(asShell).join("");
  const env = { PATH: `${prefix}/bin:${process.env.PATH}`, DORMER_PORT: "0", TOP: cwd };
  const { stdout } = await paste(`exec 2>&1\n${script}\nkill $SERVER; wait`, {
    cwd,
    env,
    input: "",
  }).exit;

  const promised = [...script.matchAll(/^# (.*)/gm)].map(([, line]) => line);
  const printed = stdout
    .split("\n")
    .map((line) => line.replace(/ to http:\S+$/, ""))
    .filter((line) => promised.includes(line) || line.startsWith("error:"));
  expect(promised).not.toEqual([]);
  expect(printed, stdout).toEqual(promised);
});
