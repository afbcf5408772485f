/** A bundle as the files that `dormer build` writes, and back. */
import { z } from "zod";
import { type AgentBundle, type AgentManifest, BUNDLE_FILENAME } from "../protocol/manifest.js";
import { BuildError, requireValid } from "./build-error.js";
import { toManifest } from "./manifest.js";

const MANIFEST_FILE = "manifest.json";
const MAP_FILE = `${BUNDLE_FILENAME}.map`;
export const OUTPUT_FILES = [MANIFEST_FILE, BUNDLE_FILENAME, MAP_FILE];

/** The parts of a manifest that a config spells otherwise. */
const builtParts = z.looseObject({
  cubbies: z
    .array(
      z.looseObject({
        migrations: z.array(z.strictObject({ name: z.string(), sql: z.string() })).default([]),
      }),
    )
    .default([]),
  lifecycle: z.looseObject({ idleTimeoutMs: z.number().optional() }).default({}),
});

/** All that stack traces need. */
const sourceMapSchema = z.looseObject({
  sources: z.array(z.string()),
  names: z.array(z.string()).optional(),
  mappings: z.string().regex(/^[A-Za-z0-9+/,;]*$/),
  sections: z.never().optional(),
});

export function toOutputFiles({ manifest, code, sourceMap }: AgentBundle): Record<string, string> {
  return {
    [MANIFEST_FILE]: `${JSON.stringify(manifest, null, 2)}\n`,
    [BUNDLE_FILENAME]: code,
    ...(sourceMap && { [MAP_FILE]: sourceMap }),
  };
}

/** Anyone may have written these, so the manifest gets every check that a config does. */
export function fromOutputFiles(files: Map<string, Buffer>): AgentBundle {
  const [manifest, code, sourceMap] = OUTPUT_FILES.map((name) => files.get(name)?.toString());
  if (manifest === undefined || code === undefined) {
    throw new BuildError(`Built output needs both ${MANIFEST_FILE} and ${BUNDLE_FILENAME}.`);
  }
  if (sourceMap !== undefined) parseFile(MAP_FILE, sourceMap, sourceMapSchema);
  return { manifest: readManifest(manifest), code, sourceMap };
}

function readManifest(text: string): AgentManifest {
  const built = parseFile(MANIFEST_FILE, text, builtParts);
  const { idleTimeoutMs, ...lifecycle } = built.lifecycle;
  const config = {
    ...built,
    cubbies: built.cubbies.map(({ migrations: _, ...cubby }) => cubby),
    lifecycle: { ...lifecycle, idleTimeout: idleTimeoutMs },
  };
  const { manifest } = toManifest(config, MANIFEST_FILE, ".");
  manifest.cubbies.forEach((cubby, index) => (cubby.migrations = built.cubbies[index]!.migrations));
  return manifest;
}

function parseFile<Value>(name: string, text: string, schema: z.ZodType<Value>): Value {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new BuildError(`${name} is not JSON: ${(error as Error).message}`);
  }
  return requireValid(schema, json, name);
}
