import {
  createCipheriv,
  createDecipheriv,
  createHmac,
  hkdfSync,
  randomBytes,
  timingSafeEqual,
} from "node:crypto";
import { Refusal } from "../refusal.js";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts and signs with keys made from the server's secret, which the database never holds. */
export class Vault {
  readonly #sealing: Buffer;

  constructor(
    private readonly secret: string,
    private readonly sealingRefusal?: string,
  ) {
    this.#sealing = this.keyFor("secrets");
  }

  keyFor(purpose: string): Buffer {
    return Buffer.from(hkdfSync("sha256", this.secret, "dormer", purpose, 32));
  }

  /** `place` says where it is stored, so that it cannot be opened as any other secret. */
  seal(text: string, place: string): string {
    if (this.sealingRefusal) throw new Refusal("Forbidden", this.sealingRefusal);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#sealing, nonce).setAAD(Buffer.from(place));
    const body = Buffer.concat([cipher.update(text, "utf8"), cipher.final()]);
    return Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64");
  }

  /** Undefined if it was sealed with another secret. */
  open(sealed: string, place: string): string | undefined {
    const bytes = Buffer.from(sealed, "base64");
    const decipher = createDecipheriv(CIPHER, this.#sealing, bytes.subarray(0, NONCE_BYTES));
    decipher
      .setAAD(Buffer.from(place))
      .setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    const body = decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES));
    try {
      return Buffer.concat([body, decipher.final()]).toString("utf8");
    } catch {
      return undefined;
    }
  }

  /** A URL-safe token that anyone can read, and only this server can make. */
  sign(purpose: string, claims: unknown): string {
    const body = Buffer.from(JSON.stringify(claims)).toString("base64url");
    return `${body}.${this.#signature(purpose, body)}`;
  }

  verify(purpose: string, token: string): unknown {
    const body = token.split(".")[0]!;
    const [given, expected] = [token, `${body}.${this.#signature(purpose, body)}`].map((text) =>
      Buffer.from(text),
    );
    if (given!.length !== expected!.length || !timingSafeEqual(given!, expected!)) return undefined;
    return JSON.parse(Buffer.from(body, "base64url").toString());
  }

  #signature(purpose: string, body: string): string {
    return createHmac("sha256", this.keyFor(purpose)).update(body).digest("base64url");
  }
}
