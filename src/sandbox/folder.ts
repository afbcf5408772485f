/**
 * A workspace on disk, and what is known of each entry in it. It is touched only while no command
 * runs in it, and only along paths that `lstat` has shown to be real folders.
 */
import { createHash } from "node:crypto";
import fs, { type Stats } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type SandboxJob, type TreeEntry, isSameEntry } from "../protocol/sandbox.js";
import { decodeName, encodeName, locate } from "./names.js";
import { Pacer } from "./pacer.js";
import { walk } from "./walk.js";

const PERMISSIONS = 0o777;
const SPECIAL_BITS = 0o7000;
const OWNER_ALL = 0o700;
const OWNER_READ = 0o400;
const ROOT_MODE = 0o755;
/** A file up to this size is read or written within one slice of the thread's time. */
const SMALL_FILE_BYTES = 256 * 1024;

type Stamp = Pick<Stats, "ino" | "size" | "mtimeMs" | "ctimeMs">;

interface Known {
  entry: TreeEntry;
  /** Absent if what is on disk is not exactly the entry, so that it must be written again. */
  stamp?: Stamp;
}

export class Folder {
  /** The size of its files, after the last command. */
  bytes = 0;
  readonly #known = new Map<string, Known>();
  #latestChange = 0;

  constructor(
    readonly root: string,
    /** The user and group that commands run as, if not the server's. */
    private readonly owner: number | undefined,
  ) {
    fs.mkdirSync(root, { recursive: true, mode: OWNER_ALL });
    fs.chmodSync(root, ROOT_MODE);
    this.#giveAway(root);
  }

  get entryCount(): number {
    return this.#known.size;
  }

  /** Makes it hold exactly the job's tree. */
  async prepare(job: SandboxJob): Promise<void> {
    const pacer = new Pacer(job.signal);
    await this.#removeOutdated(job, pacer);

    const missing: string[] = [];
    const locked: [path: string, mode: number][] = [];
    for (const [path, entry] of job.tree) {
      if (pacer.isDue) await pacer.pause();
      if (!this.#known.get(path)?.stamp) missing.push(path);
      if (entry.kind === "folder" && isLocked(entry.mode)) locked.push([path, entry.mode]);
    }
    for (const path of missing.sort()) {
      if (pacer.isDue) await pacer.pause();
      await this.#create(path, job.tree.get(path)!, job);
    }
    // Last, and the deepest first, as these modes would keep the server itself out.
    for (const [path, mode] of locked.sort(([a], [b]) => b.length - a.length)) {
      if (pacer.isDue) await pacer.pause();
      fs.chmodSync(locate(this.root, path), mode);
    }
    await this.#awaitNewTimestamp();
  }

  /** Tells the job what its command changed. If that is past a limit, it tells nothing. */
  async collect(job: SandboxJob): Promise<"collected" | "tooLarge"> {
    const pacer = new Pacer(job.signal);
    const present = new Set<string>();
    const touched: [string, Stats][] = [];
    fs.chmodSync(this.root, ROOT_MODE);
    this.bytes = await walk(this.root, job.limits, pacer, {
      visit: (path, stats) => {
        if (stats.isDirectory()) this.#unlock(path, stats.mode);
        else if (!stats.isFile() && !stats.isSymbolicLink()) {
          return fs.unlinkSync(locate(this.root, path));
        }
        present.add(path);
        if (!hasStamp(stats, this.#known.get(path)?.stamp)) touched.push([path, stats]);
      },
    });
    if (this.bytes === Infinity) return "tooLarge";

    for (const path of this.#known.keys()) {
      if (present.has(path)) continue;
      if (pacer.isDue) await pacer.pause();
      this.#known.delete(path);
      await job.onChange([path, null]);
    }
    for (const [path, stats] of touched) {
      if (pacer.isDue) await pacer.pause();
      const { entry, bytes } = await this.#read(path, stats, pacer);
      this.#remember(path, entry, isExact(stats) ? stats : undefined);
      if (!isSameEntry(entry, job.tree.get(path))) await job.onChange([path, entry], bytes);
    }
    return "collected";
  }

  async #removeOutdated({ tree }: SandboxJob, pacer: Pacer): Promise<void> {
    const outdated: string[] = [];
    for (const [path, { entry, stamp }] of this.#known) {
      if (pacer.isDue) await pacer.pause();
      if (!stamp || !isSameEntry(entry, tree.get(path))) outdated.push(path);
    }
    for (const path of outdated.sort().reverse()) {
      if (pacer.isDue) await pacer.pause();
      const known = this.#known.get(path)!;
      const isFolder = known.entry.kind === "folder";
      if (isFolder && tree.get(path)?.kind === "folder") {
        known.stamp = undefined;
        continue;
      }
      (isFolder ? fs.rmdirSync : fs.unlinkSync)(locate(this.root, path));
      this.#known.delete(path);
    }
  }

  /** Each call fails if something is there already, so none can write through a link. */
  async #create(path: string, entry: TreeEntry, job: SandboxJob): Promise<void> {
    const location = locate(this.root, path);
    if (entry.kind === "link") {
      fs.symlinkSync(encodeName(entry.target), location);
    } else if (entry.kind === "folder") {
      if (!this.#known.has(path)) fs.mkdirSync(location);
      fs.chmodSync(location, entry.mode | OWNER_ALL);
    } else {
      const bytes = await job.readBlob(entry.hash);
      if (bytes.length <= SMALL_FILE_BYTES) fs.writeFileSync(location, bytes, { flag: "wx" });
      else await fs.promises.writeFile(location, bytes, { flag: "wx" });
      fs.chmodSync(location, entry.mode);
    }
    this.#giveAway(location);
    this.#remember(path, entry, fs.lstatSync(location));
  }

  async #read(
    path: string,
    stats: Stats,
    pacer: Pacer,
  ): Promise<{ entry: TreeEntry; bytes?: Buffer }> {
    const location = locate(this.root, path);
    const mode = stats.mode & PERMISSIONS;
    if (stats.isDirectory()) return { entry: { kind: "folder", mode } };
    if (stats.isSymbolicLink()) {
      return { entry: { kind: "link", target: decodeName(fs.readlinkSync(location, "buffer")) } };
    }
    if (!(mode & OWNER_READ)) fs.chmodSync(location, mode | OWNER_READ);
    const isSmall = stats.size <= SMALL_FILE_BYTES;
    const bytes = isSmall ? fs.readFileSync(location) : await fs.promises.readFile(location);
    const hash = createHash("sha256");
    for (let start = 0; start < bytes.length; start += SMALL_FILE_BYTES) {
      if (pacer.isDue) await pacer.pause();
      hash.update(bytes.subarray(start, start + SMALL_FILE_BYTES));
    }
    return { entry: { kind: "file", mode, size: bytes.length, hash: hash.digest("hex") }, bytes };
  }

  #remember(path: string, entry: TreeEntry, stats: Stats | undefined): void {
    if (!stats) return void this.#known.set(path, { entry });
    const { ino, size, mtimeMs, ctimeMs } = stats;
    this.#known.set(path, { entry, stamp: { ino, size, mtimeMs, ctimeMs } });
    this.#latestChange = Math.max(this.#latestChange, ctimeMs);
  }

  #unlock(path: string, mode: number): void {
    if (isLocked(mode)) fs.chmodSync(locate(this.root, path), mode | OWNER_ALL);
  }

  #giveAway(location: string | Buffer): void {
    if (this.owner !== undefined) fs.lchownSync(location, this.owner, this.owner);
  }

  /** A file system's clock moves in ticks. A change within the last one would leave no trace. */
  async #awaitNewTimestamp(): Promise<void> {
    for (;;) {
      fs.chmodSync(this.root, ROOT_MODE);
      if (fs.lstatSync(this.root).ctimeMs !== this.#latestChange) return;
      await sleep(1);
    }
  }
}

function isLocked(mode: number): boolean {
  return (mode & OWNER_ALL) !== OWNER_ALL;
}

/** No command can set `ctime`. A folder's is also moved by the server, so folders are always read. */
function hasStamp(stats: Stats, stamp: Stamp | undefined): boolean {
  if (!stamp || stats.isDirectory()) return false;
  return (
    stats.ctimeMs === stamp.ctimeMs &&
    stats.mtimeMs === stamp.mtimeMs &&
    stats.size === stamp.size &&
    stats.ino === stamp.ino
  );
}

/** Hard links and special bits are not stored, and the next command must not find them by luck. */
function isExact(stats: Stats): boolean {
  if (stats.mode & SPECIAL_BITS) return false;
  return stats.isDirectory() || (stats.nlink === 1 && (stats.mode & OWNER_READ) !== 0);
}
