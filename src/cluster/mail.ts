/**
 * Messages between nodes, through a table. While both nodes live, each arrives once and in order.
 * A notification only says that there is something to collect; so does every heartbeat.
 */
import { serialize } from "node:v8";
import type { Link } from "./link.js";
import { Unpacker, pack } from "./parcels.js";
import { Rounds } from "./rounds.js";

const PARCELS_AT_ONCE = 8;

/** A second try counts as collected, since the first may have been. */
const POST = `
  WITH posted AS (
    INSERT INTO mail (recipient, sender, serial, body, is_collected) VALUES ($1, $2, $3, $4, $5)
    ON CONFLICT DO NOTHING
  )
  SELECT pg_notify($1, '')`;

/** A parcel is removed only by the next statement, so that a cut connection loses none. */
const COLLECT = `
  WITH received AS (SELECT * FROM unnest($2::text[], $3::bigint[]) AS given (sender, serial)),
  removed AS (DELETE FROM mail WHERE recipient = $1 AND (sender, serial) IN (TABLE received))
  UPDATE mail SET is_collected = true WHERE recipient = $1 AND (sender, serial) IN (
    SELECT sender, serial FROM mail WHERE recipient = $1 AND (sender, serial) NOT IN (TABLE received)
    ORDER BY serial LIMIT ${PARCELS_AT_ONCE}
  )
  RETURNING sender, serial, body`;

const LEFT_BEHIND = `
  SELECT FROM mail WHERE recipient = $1 AND sender NOT IN (SELECT id FROM nodes) LIMIT 1`;

const RECALL = `
  WITH recalled AS (
    DELETE FROM mail
    WHERE recipient = ANY ($2) AND sender = $1 AND recipient NOT IN (SELECT id FROM nodes)
    RETURNING serial, body, is_collected, recipient
  )
  SELECT recipient, body FROM recalled WHERE NOT is_collected ORDER BY recipient, serial`;

interface Parcel {
  sender: string;
  serial: number;
  body: Buffer;
}

interface Outbox {
  waiting: Buffer[];
  /** Each is kept as it is until it has been stored, so that a second try can be recognised. */
  sealed: { serial: number; body: Buffer; wasTried: boolean }[];
  rounds: Rounds;
}

export class Mail<Message> {
  readonly #outboxes = new Map<string, Outbox>();
  /** The nodes that may have parcels from this one. */
  readonly #recipients = new Set<string>();
  readonly #lastSerials = new Map<string, number>();
  readonly #unpackers = new Map<string, Unpacker<Message>>();
  readonly #collecting = new Rounds(() => this.#collect());
  #collected: Omit<Parcel, "body">[] = [];
  #serial = 0;
  #isCollecting = true;

  constructor(
    private readonly link: Link,
    private readonly receive: (message: Message, sender: string) => void,
  ) {}

  /** A message to this node itself is received at once. */
  send(recipient: string, message: Message): void {
    if (recipient === this.link.node) return this.receive(message, recipient);
    const outbox = this.#outboxFor(recipient);
    outbox.waiting.push(serialize(message));
    void outbox.rounds.next();
  }

  /** A caller need not wait for it. */
  collect(): Promise<unknown> {
    return this.#collecting.next();
  }

  /** Goes on until it has all that was sent by nodes that have gone. */
  async collectLastWords(): Promise<void> {
    const hasMore = async (): Promise<boolean> =>
      (await this.link.query(LEFT_BEHIND, [this.link.node])).length > 0;
    while ((await this.#collecting.next()) && (await hasMore()));
  }

  /** Resolves once all that was collected has been received. Its senders can recall the rest. */
  stopCollecting(): Promise<unknown> {
    this.#isCollecting = false;
    return this.collect();
  }

  /** Tries again with whatever a failure has left unsent. */
  async flush(): Promise<void> {
    const unsent = [...this.#outboxes.values()].filter(hasMail);
    await Promise.allSettled(unsent.map(({ rounds }) => rounds.next()));
  }

  /** Takes back the mail to nodes that have gone. Gives the messages that they certainly never saw. */
  async recall(alive: Set<string>): Promise<Message[]> {
    await this.flush();
    const gone = [...this.#recipients].filter((node) => !alive.has(node));
    if (gone.length === 0) return [];
    for (const node of gone) this.#recipients.delete(node);
    type Row = { recipient: string; body: Buffer };
    const parcels = await this.link.query<Row>(RECALL, [this.link.node, gone]);
    return gone.flatMap((node) => {
      const unpacker = new Unpacker<Message>();
      const own = parcels.filter(({ recipient }) => recipient === node);
      return own.flatMap(({ body }) => unpacker.add(body));
    });
  }

  /** Drops what has come of a large message, which this node will not finish. */
  forget(sender: string): void {
    this.#unpackers.delete(sender);
  }

  #outboxFor(recipient: string): Outbox {
    let outbox = this.#outboxes.get(recipient);
    if (!outbox) {
      const rounds = new Rounds(() => this.#post(recipient, outbox!));
      this.#outboxes.set(recipient, (outbox = { waiting: [], sealed: [], rounds }));
    }
    return outbox;
  }

  /** What is sent meanwhile has the next round, so that a `flush` ends however busy the node is. */
  async #post(recipient: string, outbox: Outbox): Promise<void> {
    const { waiting, sealed } = outbox;
    for (const body of pack(waiting))
      sealed.push({ serial: ++this.#serial, body, wasTried: false });
    for (let parcel = sealed[0]; parcel; parcel = sealed[0]) {
      const { serial, body, wasTried } = parcel;
      parcel.wasTried = true;
      await this.link.query(POST, [recipient, this.link.node, serial, body, wasTried]);
      sealed.shift();
      this.#recipients.add(recipient);
    }
    const isDone = !hasMail(outbox) && this.#outboxes.get(recipient) === outbox;
    if (isDone) this.#outboxes.delete(recipient);
  }

  /** Resolves with whether there may be more. */
  async #collect(): Promise<boolean> {
    if (!this.#isCollecting) return false;
    const senders = this.#collected.map(({ sender }) => sender);
    const serials = this.#collected.map(({ serial }) => serial);
    const parcels = await this.link.query<Parcel>(COLLECT, [this.link.node, senders, serials]);
    this.#collected = parcels.map(({ sender, serial }) => ({ sender, serial }));
    const isFull = parcels.length === PARCELS_AT_ONCE;
    if (isFull) void this.collect();
    for (const { sender, serial, body } of parcels.sort((a, b) => a.serial - b.serial)) {
      if (serial <= (this.#lastSerials.get(sender) ?? 0)) continue;
      this.#lastSerials.set(sender, serial);
      const unpacker = this.#unpackers.getOrInsertComputed(sender, () => new Unpacker());
      for (const message of unpacker.add(body)) this.receive(message, sender);
    }
    return isFull;
  }
}

function hasMail({ waiting, sealed }: Outbox): boolean {
  return sealed.length > 0 || waiting.length > 0;
}
