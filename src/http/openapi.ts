/** The OpenAPI document, made from the route table and the schemas that check requests. */
import { z } from "zod";
import type { Access, Route } from "./routes/route.js";

type Part = Record<string, unknown>;

const PATH_PARAMETER = /:(\w+)/g;

const WHO_MAY_CALL: Record<Access, string> = {
  public: "Needs no credentials.",
  anyone: "Takes any key or token.",
  user: "Takes a user's token or a full operator key.",
  owner: "Takes the token of the session's user, or a full operator key.",
  deployer: "Takes an operator key of either scope.",
  operator: "Takes a full operator key.",
};

const problem = z.object({
  type: z.string(),
  title: z.string().describe("What happened, and what to do"),
  status: z.int(),
  code: z.string(),
  errors: z.record(z.string(), z.array(z.string())),
});

export function openApiDocument(routes: Route[]): Part {
  const paths: Record<string, Part> = {};
  for (const route of routes) {
    const path = route.path.replace(PATH_PARAMETER, "{$1}");
    (paths[path] ??= {})[route.method.toLowerCase()] = operationOf(route);
  }
  return {
    openapi: "3.1.0",
    info: { title: "Dormer", version: "1" },
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      responses: { Problem: { description: "A refusal or a failure", content: jsonOf(problem) } },
    },
  };
}

function operationOf(route: Route): Part {
  const { summary, access, body, status = 200 } = route;
  return {
    summary,
    description: WHO_MAY_CALL[access],
    security: access === "public" ? [] : [{ bearer: [] }],
    parameters: parametersOf(route),
    requestBody: body && { content: jsonOf(body) },
    responses: {
      [status]: { description: "Success" },
      default: { $ref: "#/components/responses/Problem" },
    },
  };
}

function parametersOf({ path, query = z.object({}) }: Route): Part[] {
  const { properties = {}, required = [] } = schemaOf(query);
  return [
    ...[...path.matchAll(PATH_PARAMETER)].map(([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      schema,
    })),
  ];
}

function jsonOf(schema: z.ZodType): Part {
  return { "application/json": { schema: schemaOf(schema) } };
}

function schemaOf(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  return { ...z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), $schema: undefined };
}
