import type { Context } from "../../sdk/context.js";
import type { ModelHandle } from "../../sdk/models.js";
import type { Gateway } from "./gateway.js";
import { createModelHandle } from "./handle.js";

/** Any alias gives a handle, so that a mistyped one gets the server's error, listing the real ones. */
export function createModels(gateway: Gateway): Context["models"] {
  const handles = new Map<string, ModelHandle>();
  return new Proxy({} as Context["models"], {
    get(_target, alias): ModelHandle | undefined {
      if (typeof alias !== "string") return undefined;
      const handle = handles.get(alias) ?? createModelHandle(gateway, alias);
      handles.set(alias, handle);
      return handle;
    },
  });
}
