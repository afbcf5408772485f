import type { ModelHandle } from "../../sdk/models.js";
import type { Gateway } from "./gateway.js";
import { createModelHandle } from "./handle.js";

/** Any alias gives a handle, so that a mistyped one gets the server's error, which lists the real ones. */
export function createModels(gateway: Gateway): Record<string, ModelHandle> {
  const handles = new Map<string, ModelHandle>();
  return new Proxy(
    {},
    {
      get(_target, alias): ModelHandle | undefined {
        if (typeof alias !== "string") return undefined;
        const handle = handles.get(alias) ?? createModelHandle(gateway, alias);
        handles.set(alias, handle);
        return handle;
      },
    },
  );
}
