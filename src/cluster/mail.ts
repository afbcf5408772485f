/**
 * Messages between nodes, through a table. While both nodes live, each arrives once and in order.
 * A notification only says that there is something to collect; so does every heartbeat.
 */
import { deserialize, serialize } from "node:v8";
import type { Link } from "./link.js";
import { Rounds } from "./rounds.js";

const PARCEL_BYTES = 4 * 2 ** 20;
const PARCELS_AT_ONCE = 8;

const POST = `
  WITH posted AS (
    INSERT INTO mail (recipient, sender, serial, body) SELECT id, $2, $3, $4 FROM nodes WHERE id = $1
    ON CONFLICT DO NOTHING
  )
  SELECT pg_notify($1, '')`;

/** A parcel is removed by the next statement, so that a cut connection loses none. */
const COLLECT = `
  WITH collected AS (SELECT * FROM unnest($2::text[], $3::bigint[]) AS given (sender, serial)),
  removed AS (DELETE FROM mail WHERE recipient = $1 AND (sender, serial) IN (TABLE collected))
  SELECT sender, serial, body FROM mail
  WHERE recipient = $1 AND (sender, serial) NOT IN (TABLE collected)
  ORDER BY serial LIMIT ${PARCELS_AT_ONCE}`;

interface Parcel {
  sender: string;
  serial: number;
  body: Buffer;
}

interface Outbox {
  waiting: Buffer[];
  /** Kept as it is until it has been stored, so that a second try can be recognised. */
  sealed: { serial: number; body: Buffer } | undefined;
  rounds: Rounds;
}

export class Mail<Message> {
  readonly #outboxes = new Map<string, Outbox>();
  readonly #lastSerials = new Map<string, number>();
  readonly #collecting = new Rounds(() => this.#collect());
  #collected: Omit<Parcel, "body">[] = [];
  #serial = 0;

  constructor(
    private readonly link: Link,
    private readonly receive: (message: Message, sender: string) => void,
  ) {}

  /** A message to this node itself is received at once. One to a node that has gone is dropped. */
  send(recipient: string, message: Message): void {
    if (recipient === this.link.node) return this.receive(message, recipient);
    const outbox = this.#outboxFor(recipient);
    outbox.waiting.push(serialize(message));
    void outbox.rounds.next();
  }

  collect(): Promise<void> {
    return this.#collecting.next();
  }

  /** Tries again with whatever a failure has left unsent. */
  async flush(): Promise<void> {
    const unsent = [...this.#outboxes.values()].filter(hasMail);
    await Promise.allSettled(unsent.map(({ rounds }) => rounds.next()));
  }

  #outboxFor(recipient: string): Outbox {
    let outbox = this.#outboxes.get(recipient);
    if (!outbox) {
      const rounds = new Rounds(() => this.#post(recipient, outbox!));
      this.#outboxes.set(recipient, (outbox = { waiting: [], sealed: undefined, rounds }));
    }
    return outbox;
  }

  async #post(recipient: string, outbox: Outbox): Promise<void> {
    while (hasMail(outbox)) {
      outbox.sealed ??= { serial: ++this.#serial, body: serialize(takeParcel(outbox.waiting)) };
      const { serial, body } = outbox.sealed;
      await this.link.query(POST, [recipient, this.link.node, serial, body]);
      outbox.sealed = undefined;
    }
    if (this.#outboxes.get(recipient) === outbox) this.#outboxes.delete(recipient);
  }

  async #collect(): Promise<void> {
    const senders = this.#collected.map(({ sender }) => sender);
    const serials = this.#collected.map(({ serial }) => serial);
    const parcels = await this.link.query<Parcel>(COLLECT, [this.link.node, senders, serials]);
    this.#collected = parcels.map(({ sender, serial }) => ({ sender, serial }));
    if (parcels.length === PARCELS_AT_ONCE) void this.collect();
    for (const { sender, serial, body } of parcels) {
      if (serial <= (this.#lastSerials.get(sender) ?? 0)) continue;
      this.#lastSerials.set(sender, serial);
      for (const message of deserialize(body) as Buffer[]) {
        this.receive(deserialize(message) as Message, sender);
      }
    }
  }
}

function hasMail({ waiting, sealed }: Outbox): boolean {
  return sealed !== undefined || waiting.length > 0;
}

function takeParcel(waiting: Buffer[]): Buffer[] {
  let count = 0;
  for (let bytes = 0; count < waiting.length && bytes < PARCEL_BYTES; count++) {
    bytes += waiting[count]!.length;
  }
  return waiting.splice(0, count);
}
