/** A branch's files, as its owner uploads, lists, reads and deletes them. */
import type { Content, SignedUrl } from "../protocol/resources.js";
import type { ByteRange } from "../store/store.js";
import type { Branches } from "./branches.js";
import type { BranchAddress } from "./conversations.js";
import { readFileBytes } from "./door/files.js";
import type { Branching } from "./forks/branching.js";
import { positionOf } from "./log/ids.js";
import type { StoredFile } from "./log/records.js";
import { SYSTEM } from "./principal.js";
import { Refusal } from "./refusal.js";
import type { Services } from "./services.js";
import type { Sessions } from "./sessions.js";
import { isoTime } from "./time.js";

const URL_PURPOSE = "content-url";
const URL_LIFE_MS = 15 * 60_000;

type UrlClaims = [sessionId: string, branchId: string, contentId: string, expires: number];

export interface Download {
  content: Pick<Content, "name" | "contentType">;
  bytes: Uint8Array;
}

export class Contents {
  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
    private readonly sessions: Sessions,
    private readonly branching: Branching,
  ) {}

  async upload(
    address: BranchAddress,
    name: string,
    type: string | undefined,
    bytes: Uint8Array,
  ): Promise<Content> {
    const { files, log } = await this.sessions.loadBranch(address);
    const file = files.add(name, type, bytes);
    await log.flushed();
    return toContent(file);
  }

  async list(address: BranchAddress): Promise<Content[]> {
    const { log } = await this.sessions.loadBranch(address);
    const contents = [...log.ledger.files.values()].map(toContent);
    await log.flushed();
    return contents;
  }

  async find(address: BranchAddress, contentId: string): Promise<StoredFile> {
    const { files, log } = await this.sessions.loadBranch(address);
    const file = files.require(contentId);
    await log.flushed();
    return file;
  }

  /** Only `find` needs the branch, so with several nodes the bytes come straight from the store. */
  read(file: StoredFile, range?: ByteRange): Promise<Uint8Array> {
    return readFileBytes(this.services.store, file, range);
  }

  delete(address: BranchAddress, contentId: string): Promise<void> {
    return this.branches.exclusively(address.sessionId, async () => {
      const tree = await this.branching.tree(address);
      const { files, log } = await this.sessions.loadBranch(address);
      const forks = tree.childrenOf(tree.find(address.branchId)!);
      files.remove(
        contentId,
        forks.some(({ details }) => details.fork!.at.position > positionOf(contentId)),
      );
      await log.flushed();
    });
  }

  async sign(address: BranchAddress, contentId: string): Promise<SignedUrl> {
    (await this.sessions.loadBranch(address)).files.require(contentId);
    return this.link(address, contentId);
  }

  /** It checks nothing, so it is only for a file that the caller has been shown in the log. */
  link(address: BranchAddress, contentId: string): SignedUrl {
    const { vault, clock } = this.services;
    const expires = clock.now() + URL_LIFE_MS;
    const claims: UrlClaims = [address.sessionId, address.branchId, contentId, expires];
    return { url: `/content/${vault.sign(URL_PURPOSE, claims)}`, expiresAt: isoTime(expires) };
  }

  async findSigned(token: string): Promise<StoredFile> {
    const { vault, clock } = this.services;
    const claims = vault.verify(URL_PURPOSE, token) as UrlClaims | undefined;
    if (!claims || claims[3] <= clock.now()) {
      throw new Refusal("Forbidden", "This link is not valid, or has expired. Ask for a new one.");
    }
    const [sessionId, branchId, contentId] = claims;
    return this.find({ principal: SYSTEM, sessionId, branchId }, contentId);
  }
}

function toContent({ id, name, contentType, sizeBytes, createdAt }: StoredFile): Content {
  return {
    contentId: id,
    version: "1",
    name,
    contentType,
    sizeBytes,
    createdAt: isoTime(createdAt),
  };
}
