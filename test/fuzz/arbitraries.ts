import * as fc from "fast-check";

/** Keys and texts that parsers tend to get wrong. */
export const awkwardText = fc.oneof(
  fc.constantFrom("", "__proto__", "constructor", "length", "-", "0", "-1", "\n", "\0", "\ud800"),
  fc.string({ unit: "binary", maxLength: 8 }),
);

export const anyJson = fc.oneof(
  awkwardText,
  fc.constantFrom(null, true, -1, 0.5, 1e308, [], {}),
  fc.jsonValue({ maxDepth: 2 }),
);

function pathsIn(value) {
  if (typeof value !== "object" || value === null) return [[]];
  const inner = Object.keys(value).flatMap((key) => pathsIn(value[key]).map((p) => [key, ...p]));
  return [[], ...inner];
}

function replaced(value, [key, ...rest], replacement) {
  if (key === undefined) return replacement;
  const copy = Array.isArray(value) ? [...value] : { ...value };
  copy[key] = replaced(value[key], rest, replacement);
  return copy;
}

/** One of these valid values, often with one part of it changed or left out. */
export function nearly(samples) {
  return fc.constantFrom(...samples).chain((sample) => {
    const change = fc.tuple(
      fc.constantFrom(...pathsIn(sample)),
      fc.option(anyJson, { nil: undefined }),
    );
    const changed = change.map(([path, replacement]) => replaced(sample, path, replacement));
    return fc
      .oneof(fc.constant(sample), changed, changed)
      .map((value) => JSON.parse(JSON.stringify(value ?? null)));
  });
}
