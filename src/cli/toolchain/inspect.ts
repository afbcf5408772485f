/** `dormer inspect`: what an agent handles, what it declares, and how large it is. */
import { toArchive } from "../../build/archives/pack.js";
import { AgentLoadError } from "../../build/build-error.js";
import { runHandler } from "../../build/run-handler.js";
import { mapStack } from "../../build/stack.js";
import { Hook } from "../../protocol/contract.js";
import { LIST_HANDLERS } from "../../protocol/executor-messages.js";
import type { AgentBundle, AgentManifest } from "../../protocol/manifest.js";
import { formatBytes, printJson, printTable, withProgress } from "../output.js";
import { loadBundle } from "./load.js";

type Section = [title: string, lines: string[]];

export async function runInspect(source: string, options: { json?: boolean }): Promise<void> {
  const bundle = await withProgress(`Reading ${source}`, loadBundle(source));
  const { manifest } = bundle;
  const names = await withProgress(`Loading ${manifest.id}`, handlerNames(bundle));
  const hooks: string[] = Object.values(Hook);
  const handlers = names.filter((name) => !hooks.includes(name));
  const takesAnyEvent = names.includes(Hook.other);
  const sizeBytes = {
    bundle: Buffer.byteLength(bundle.code),
    sourceMap: Buffer.byteLength(bundle.sourceMap ?? ""),
    archive: toArchive(bundle).length,
  };
  if (options.json) return printJson({ handlers, takesAnyEvent, sizeBytes, manifest });

  const fallback = takesAnyEvent ? ["onMessage or run, for any other input"] : [];
  const sections: Section[] = [
    ["Agent", [`${manifest.id} ${manifest.version}`]],
    [
      "Size",
      [`${formatBytes(sizeBytes.bundle)}, or ${formatBytes(sizeBytes.archive)} as an archive`],
    ],
    ["Handlers", [...handlers, ...fallback]],
    ...declarations(manifest),
  ];
  printTable(
    sections.flatMap(([title, lines]) => lines.map((line, index) => [index ? "" : title, line])),
  );
}

/** Only running a bundle tells what it handles, so it runs confined, as on a server. */
async function handlerNames(bundle: AgentBundle): Promise<string[]> {
  const outcome = await runHandler(bundle, LIST_HANDLERS);
  if (!outcome.error) return outcome.value as string[];
  const { stack, message } = outcome.error;
  throw new AgentLoadError(bundle.manifest.id, mapStack(stack ?? message, bundle));
}

function declarations(manifest: AgentManifest): Section[] {
  const cubbies = manifest.cubbies.map(({ alias, scope, migrations }) =>
    noted(alias, `per ${scope}`, `migrations: ${migrations.length}`),
  );
  const settings = manifest.settings.map(({ key, type, required, userWritable }) =>
    noted(key, type, required && "required", userWritable && "users may set it"),
  );
  const events = Object.entries(manifest.events).map(([type, { schema, from }]) =>
    noted(type, schema && "has a schema", from === "operator" && "operators only"),
  );
  return [
    ["Cubbies", cubbies],
    ["Models", Object.entries(manifest.models).map(([alias, model]) => noted(alias, model))],
    ["MCP", Object.entries(manifest.mcp).map(([alias, { url }]) => noted(alias, url))],
    ["Settings", settings],
    ["Events", events],
    ["Publishes", manifest.publishes ?? ["any type"]],
    ["Subscribes", manifest.subscribes],
    ["Fetches", manifest.fetch.allow],
  ];
}

function noted(name: string, ...notes: (string | false | undefined)[]): string {
  const text = notes.filter(Boolean).join(", ");
  return text ? `${name} (${text})` : name;
}
