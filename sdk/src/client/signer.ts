import { bytesToHex, hexToBytes } from "@noble/hashes/utils.js";
import { digestOf } from "../verify/encoding/hashes.js";
import { did as DidCodec } from "../verify/encoding/scalars.js";
import { MachineKey as KeyCodec } from "../verify/types/keys.js";

const curve = { name: "ECDSA", namedCurve: "P-256" };

/** A root or an agent. Implement it to keep the key elsewhere. */
export interface Signer {
  readonly did: string;
  /** An uncompressed P-256 point, in hex. */
  readonly publicKey: string;
  /** ECDSA with SHA-256 over the bytes, as `r ‖ s`. */
  sign(statement: Uint8Array<ArrayBuffer>): Promise<Uint8Array>;
}

export function machineDid(publicKey: string): string {
  return `did:tenzro:machine:${digestOf("machine-key", KeyCodec, { kind: "p256", content: publicKey })}`;
}

/** A P-256 key, which signs as the root that derives from it, or after a rotation as the root that its file names. */
export class MachineKey implements Signer {
  readonly did: string;
  readonly #secret: CryptoKey;

  private constructor(
    readonly publicKey: string,
    secret: CryptoKey,
    root: string | null,
  ) {
    this.did = root ?? machineDid(publicKey);
    this.#secret = secret;
  }

  static async #of(secret: CryptoKey, root: string | null = null): Promise<MachineKey> {
    const { x, y } = await crypto.subtle.exportKey("jwk", secret);
    const point = await crypto.subtle.importKey("jwk", { kty: "EC", crv: curve.namedCurve, x, y }, curve, true, []);
    return new MachineKey(bytesToHex(new Uint8Array(await crypto.subtle.exportKey("raw", point))), secret, root);
  }

  static async generate(): Promise<MachineKey> {
    return MachineKey.#of((await crypto.subtle.generateKey(curve, true, ["sign"])).privateKey);
  }

  /** From the text of a data directory's `keys/root.key` or `keys/agent-*.key`. */
  static async fromFile(text: string): Promise<MachineKey> {
    try {
      const { version, kind, secret, did = null } = JSON.parse(text) as { version: number; kind: string; secret: string; did?: string | null };
      const root = did === null ? null : DidCodec.read(did);
      if (version === 1 && kind === "p256") return await MachineKey.#of(await crypto.subtle.importKey("pkcs8", hexToBytes(secret).slice(), curve, true, ["sign"]), root);
    } catch {
      // The parser's own message would quote the secret.
    }
    throw new TypeError("this is not the text of a P-256 key file of format 1");
  }

  /** Save it with mode 0600. */
  async toFile(): Promise<string> {
    const secret = bytesToHex(new Uint8Array(await crypto.subtle.exportKey("pkcs8", this.#secret)));
    return JSON.stringify({ version: 1, kind: "p256", secret, ...(this.did !== machineDid(this.publicKey) && { did: this.did }) });
  }

  /** Signs as an agent whose Terms list this key. */
  asAgent(did: string): Signer {
    return { did, publicKey: this.publicKey, sign: (statement) => this.sign(statement) };
  }

  async sign(statement: Uint8Array<ArrayBuffer>): Promise<Uint8Array> {
    return new Uint8Array(await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, this.#secret, statement));
  }
}

export async function rootSignature(signer: Signer, statement: string): Promise<object> {
  return { machine: { key: { p256: signer.publicKey }, signature: bytesToHex(await signer.sign(hexToBytes(statement).slice())) } };
}
