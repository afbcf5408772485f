/** Evaluates an archive's config where agents run: in an executor, with Web APIs and no way out. */
import type { AgentBundle } from "../../protocol/manifest.js";
import { BuildError } from "../build-error.js";
import type { BuildHost } from "../host.js";
import { toManifest } from "../manifest.js";
import { OWN_NAMESPACE } from "../own-package.js";
import { runHandler } from "../run-handler.js";
import { mapStack } from "../stack.js";

const LIMITS = { blockingMs: 3000, memoryMb: 128, outputBytes: 8 * 2 ** 20 };

const ADVICE =
  "In a source archive the config runs with Web APIs only. " +
  "If it needs Node, run dormer deploy on the folder instead.";

export async function runConfigInExecutor(
  compile: BuildHost["compile"],
  folder: string,
  file: string,
): Promise<unknown> {
  // Only JSON leaves an executor, so schemas describe themselves there.
  const contents = `
    import { toJsonSchema } from "${OWN_NAMESPACE}:protocol/json-schema.js";
    import * as exported from ${JSON.stringify(`./${file}`)};
    const describe = function (key) {
      return this[key]?.["~standard"] ? toJsonSchema(this[key]) : this[key];
    };
    globalThis.__handlers = { config: () => JSON.stringify(exported.default ?? null, describe) };`;
  const { code, sourceMap } = await compile(folder, { stdin: { contents } }, (message) => ({
    ...message,
    text: message.text.startsWith("Could not resolve")
      ? `${message.text}. ${ADVICE}`
      : message.text,
  }));

  const { manifest } = toManifest({ id: "config", limits: LIMITS }, file, folder);
  const bundle: AgentBundle = { manifest, code, sourceMap };
  const outcome = await runHandler(bundle, "config");
  if (!outcome.error) return JSON.parse(String(outcome.value));

  const { name, message, stack = `${name}: ${message}` } = outcome.error;
  if (name.endsWith("LimitError")) {
    throw new BuildError(
      `${file} did not finish within ${LIMITS.blockingMs / 1000} s and ${LIMITS.memoryMb} MB. ` +
        "Look for a loop that does not end.",
    );
  }
  throw new BuildError(`${file} threw ${mapStack(stack, bundle)}\n${ADVICE}`);
}
