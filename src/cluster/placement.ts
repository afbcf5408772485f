/**
 * Where each of the server's methods runs when there are several nodes. Those that are not named
 * here only use the store, and run wherever they are called. Arguments and results are plain data.
 */
import type { Engine } from "../engine/engine.js";
import type { ClusterFeeds } from "./cluster-feeds.js";
import { LOG_BOOK_LEASE, type LeaseName, cubbyLease, sessionLease } from "./lease-names.js";

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- it must match any method
type Method = (...args: any[]) => Promise<unknown>;
type MethodName<Part> = {
  [Name in keyof Part]: Part[Name] extends Method ? Name : never;
}[keyof Part] &
  string;
type ArgsOf<Part, Name extends keyof Part> = Part[Name] extends Method
  ? Parameters<Part[Name]>
  : never;

export interface Placer {
  /** On the node with the lease. `isRepeatable` says if a call that went unanswered is made again. */
  onHolder<Part extends object, Name extends MethodName<Part>>(
    part: Part,
    names: Name[],
    leaseFor: (...args: ArgsOf<Part, Name>) => LeaseName,
    isRepeatable?: (...args: ArgsOf<Part, Name>) => boolean,
  ): void;
  /** Refused while too many calls wait for their leases, where the engine cannot count them. */
  unlessBehind<Part extends object>(part: Part, names: MethodName<Part>[]): void;
  /** Here, and resolves once every node has read the stored settings again. */
  thenRefreshAll<Part extends object>(part: Part, names: MethodName<Part>[]): void;
  /** Here, unless this node may have missed a change of the settings. */
  onlyIfCurrent<Part extends object>(part: Part, names: MethodName<Part>[]): void;
  /** Here, and soon after on every other node. */
  everywhere<Part extends object>(part: Part, names: MethodName<Part>[]): void;
}

export interface ServerParts {
  engine: Engine;
  keys: { create: Method; revoke: Method };
  tokens: { issue: Method };
  logs: { add: Method; read: Method };
}

function ofSession({ sessionId }: { sessionId: string }, ..._rest: unknown[]): LeaseName {
  return sessionLease(sessionId);
}

function always(): boolean {
  return true;
}

export function placeMethods(place: Placer, parts: ServerParts, feeds: ClusterFeeds): void {
  const { engine, keys, tokens, logs } = parts;
  const { conversations, contents, sessions, services } = engine;

  place.onHolder(conversations, ["submit"], ofSession, (_, input) => input.inputId !== undefined);
  place.unlessBehind(conversations, ["submit"]);
  place.onHolder(conversations, ["interrupt", "respond"], ofSession);
  place.onHolder(
    conversations,
    ["prepare", "declareTools", "sharedState", "query", "stateAt", "turns"],
    ofSession,
    always,
  );
  place.onHolder(
    conversations,
    ["runs", "activeRun", "run", "runOfInput", "trace"],
    ofSession,
    always,
  );
  conversations.subscribe = (...args) => feeds.subscribe(...args);
  place.onHolder(feeds, ["attach", "remind"], ofSession, always);

  place.onHolder(engine.branches, ["wake"], sessionLease, always);
  place.onHolder(sessions, ["update", "delete"], (_, sessionId, ..._rest) =>
    sessionLease(sessionId),
  );
  place.onHolder(engine.configuration, ["changeSession"], ofSession);
  place.onHolder(engine.branching, ["create", "fork", "delete"], ofSession);
  place.onHolder(engine.reviews, ["record"], ofSession);
  place.onHolder(contents, ["upload", "delete"], ofSession);
  place.onHolder(contents, ["list", "find", "sign"], ofSession, always);
  place.onHolder(
    engine.sandboxes,
    ["all", "list", "history", "diff", "download"],
    ofSession,
    always,
  );
  place.onHolder(engine.users.storedCubbies, ["queryOfBranch"], ofSession, always);

  place.onHolder(
    services.cubbies,
    ["runShared"],
    ({ name }) => cubbyLease(name),
    ({ receipt }) => receipt === undefined,
  );
  place.onHolder(logs, ["add", "read"], () => LOG_BOOK_LEASE, always);

  place.thenRefreshAll(engine.releases, ["deploy", "rollback", "remove"]);
  place.thenRefreshAll(engine.configuration, ["changeOperator"]);
  place.thenRefreshAll(services.metering, ["change"]);
  place.thenRefreshAll(keys, ["create", "revoke"]);
  // It needs no database, so a node that is cut off would otherwise do it for a revoked key.
  place.onlyIfCurrent(tokens, ["issue"]);

  place.everywhere(services.cubbies, ["discard"]);
  place.everywhere(services.sandboxHost, ["discard"]);
}
