/** Replaces methods with ones that run on the right nodes, and serves those that others call. */
import type { LeaseName } from "./lease-names.js";
import { leftCluster } from "./link.js";
import type { Member } from "./member.js";
import type { Placer } from "./placement.js";
import type { Router } from "./router.js";

type Run = (args: unknown[]) => Promise<unknown>;

export class Procedures implements Placer {
  readonly #served = new Map<string, Run>();

  constructor(
    private readonly node: {
      readonly member: Member;
      readonly isCurrent: boolean;
      refreshAll(): Promise<void>;
    },
    private readonly router: Router,
  ) {}

  serve(name: string, args: unknown[]): Promise<unknown> {
    const run = this.#served.get(name);
    if (run) return run(args);
    return Promise.reject(new Error(`This node cannot run ${name}. Run one version on all nodes.`));
  }

  onHolder<Args extends unknown[]>(
    part: object,
    names: string[],
    leaseFor: (...args: Args) => LeaseName,
    isRepeatable?: (...args: Args) => boolean,
  ): void {
    replaceEach(part, names, (name, run) => {
      const procedure = {
        name,
        run,
        leaseFor: (args: unknown[]) => leaseFor(...(args as Args)),
        isRepeatable: (args: unknown[]) => isRepeatable?.(...(args as Args)) ?? false,
      };
      this.#served.set(name, (args) => this.router.run(procedure, args, true));
      return (args) => this.router.run(procedure, args);
    });
  }

  unlessBehind(part: object, names: string[]): void {
    replaceEach(part, names, (_, run) => async (args) => {
      this.router.requireRoom();
      return run(args);
    });
  }

  thenRefreshAll(part: object, names: string[]): void {
    // Also after a failure, which may have been stored all the same.
    replaceEach(part, names, (_, run) => (args) => run(args).finally(() => this.node.refreshAll()));
  }

  onlyIfCurrent(part: object, names: string[]): void {
    replaceEach(part, names, (_, run) => async (args) => {
      if (!this.node.isCurrent) throw leftCluster();
      return run(args);
    });
  }

  everywhere(part: object, names: string[]): void {
    replaceEach(part, names, (name, run) => {
      this.#served.set(name, run);
      return (args) => {
        const { membership, calls } = this.node.member;
        for (const node of membership.others) calls.make(node, name, args).catch(() => {});
        return run(args);
      };
    });
  }
}

function replaceEach(
  part: object,
  names: string[],
  replace: (name: string, run: Run) => Run,
): void {
  const methods = part as Record<string, (...args: unknown[]) => Promise<unknown>>;
  for (const name of names) {
    const original = methods[name]!;
    const run = replace(`${part.constructor.name}.${name}`, (args) => original.apply(part, args));
    methods[name] = (...args) => run(args);
  }
}
