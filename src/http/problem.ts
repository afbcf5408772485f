/** Every failure leaves as a problem document, whose title says what happened and what to do. */
import { STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { Refusal, type RefusalCode, refusalForDisk } from "../engine/refusal.js";
import type { Problem } from "../protocol/resources.js";

const STATUS_OF: Record<RefusalCode, number> = {
  AgentNotFound: 404,
  SessionNotFound: 404,
  BranchNotFound: 404,
  RunNotFound: 404,
  ContentNotFound: 404,
  VersionNotFound: 404,
  VersionExists: 409,
  AgentHasCode: 409,
  SessionExists: 400,
  BranchExists: 409,
  ProtectedBranch: 400,
  HasChildren: 400,
  ForkMessageNotPresent: 400,
  TooLarge: 413,
  InvalidInput: 400,
  UnhandledEvent: 400,
  Forbidden: 403,
  BranchRunActive: 409,
  BranchRunNotActive: 409,
  QueueFull: 429,
  Overloaded: 503,
  Unavailable: 503,
};

/** A refusal by the HTTP layer itself. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export type ReportError = (error: unknown) => void;

/** An error that nobody expected is reported to the operator, and its details to no client. */
export function toProblem(error: unknown, report: ReportError): Problem {
  if (error instanceof HttpError) return problem(error.status, error.code, error.message);
  if (error instanceof Refusal) return problem(STATUS_OF[error.code], error.code, error.message);
  report(error);
  const refusal = refusalForDisk(error);
  if (refusal) return toProblem(refusal, report);
  return problem(500, "InternalError", "The server failed. Its log has the cause.");
}

/** Answers on a socket that has no response object, and closes it. */
export function refuseSocket(socket: Duplex, problem: Problem): void {
  const body = JSON.stringify(problem);
  const head = [
    `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}`,
    "Connection: close",
    "Content-Type: application/json",
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  socket.end(`${head.join("\r\n")}\r\n\r\n${body}`, () => socket.destroy());
}

function problem(status: number, code: string, title: string): Problem {
  return { type: "about:blank", title, status, code, errors: { [code]: [title] } };
}
