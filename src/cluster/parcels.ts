/**
 * Turns messages into rows of `mail`, and back. A large message takes several, since a statement
 * that cannot end within its time limit would hold up all mail behind it for good.
 */
import { deserialize, serialize } from "node:v8";

const PARCEL_BYTES = 2 ** 20;

type Piece = [index: number, count: number, bytes: Buffer];

/** Empties `messages`, each of which is serialised already. */
export function pack(messages: Buffer[]): Buffer[] {
  const parcels: Buffer[] = [];
  while (messages.length > 0) {
    const bytes = serialize(takeSome(messages));
    const count = Math.ceil(bytes.length / PARCEL_BYTES);
    for (let index = 0; index < count; index++) {
      const start = index * PARCEL_BYTES;
      const piece: Piece = [index, count, bytes.subarray(start, start + PARCEL_BYTES)];
      parcels.push(serialize(piece));
    }
  }
  return parcels;
}

/** Takes the parcels from one node to another, in order. */
export class Unpacker<Message> {
  #pieces: Buffer[] = [];

  /** The messages that this parcel completes. Those that lack their first parcels are left out. */
  add(parcel: Buffer): Message[] {
    const [index, count, bytes] = deserialize(parcel) as Piece;
    if (index === 0) this.#pieces = [];
    if (index === this.#pieces.length) this.#pieces.push(bytes);
    if (this.#pieces.length !== count) return [];
    const messages = deserialize(Buffer.concat(this.#pieces.splice(0))) as Buffer[];
    return messages.map((message) => deserialize(message) as Message);
  }
}

function takeSome(messages: Buffer[]): Buffer[] {
  let count = 0;
  for (let bytes = 0; count < messages.length && bytes < PARCEL_BYTES; count++) {
    bytes += messages[count]!.length;
  }
  return messages.splice(0, count);
}
