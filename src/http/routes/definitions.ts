import { z } from "zod";
import type { DefinitionConfig } from "../../protocol/definitions.js";
import { PROVIDERS } from "../../protocol/providers.js";
import * as schemas from "../schemas.js";
import { AGENT, route } from "./route.js";

const MAX_CONFIG_BYTES = 256 * 1024;

const name = z.string().trim().min(1).max(256);
const setByServer = z.never("belongs in the server's environment, not in a definition").optional();
const provider = z.looseObject({
  providerKey: z.enum(Object.keys(PROVIDERS)),
  modelName: z.string().min(1),
  apiKey: setByServer,
  endpoint: setByServer,
});

/** What is also in `dormer.config.ts` is checked as the bundle is made. */
const config: z.ZodType<DefinitionConfig> = z
  .looseObject({
    name: name.optional(),
    systemInstructions: z.string().optional(),
    maxAgenticIterations: z.int().min(1).optional(),
    provider: provider.optional(),
    clients: z.looseObject({ chat: provider.optional() }).optional(),
    toolkits: z.array(z.looseObject({ name })).optional(),
  })
  .refine(...schemas.atMostBytes(MAX_CONFIG_BYTES));

export const definitionRoutes = [
  route({
    method: "POST",
    path: "/agents",
    access: "operator",
    summary: "Create an agent with no code",
    status: 201,
    body: z.object({
      name,
      config,
      metadata: schemas.metadata.refine(...schemas.atMostBytes(MAX_CONFIG_BYTES)).optional(),
    }),
    handle: ({ engine, body }) => engine.definitions.create(body),
  }),
  route({
    method: "GET",
    path: AGENT,
    access: "user",
    summary: "Read an agent. An operator also gets its definition",
    handle: ({ engine, address }) => engine.definitions.read(address.principal, address.agentId),
  }),
  route({
    method: "PUT",
    path: AGENT,
    access: "operator",
    summary: "Replace the definition of an agent with no code",
    body: z.object({ config }),
    handle: ({ engine, address, body }) => engine.definitions.update(address.agentId, body.config),
  }),
];
