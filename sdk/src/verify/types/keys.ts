import type { Codec, Value } from "../encoding/codec.js";
import { asObject, oneOf, optional, struct, variants } from "../encoding/composites.js";
import { bytes, fixedBytes, string } from "../encoding/scalars.js";

export const Scheme = oneOf("classical", "hybrid");
export type Scheme = Value<typeof Scheme>;

export const Level = oneOf("software", "declared", "emulated", "attested");
export type Level = Value<typeof Level>;

export const PublicKey = struct({ ed25519: fixedBytes(32), ml_dsa_65: bytes });
export type PublicKey = Value<typeof PublicKey>;

const OneLeg = struct({ ed25519: fixedBytes(64) });
const TwoLegs = struct({ ed25519: fixedBytes(64), ml_dsa_65: bytes });

export interface Signature {
  ed25519: string;
  ml_dsa_65: string | null;
}
export const Signature: Codec<Signature> = {
  read: (json) => (asObject(json).has("ml_dsa_65") ? TwoLegs.read(json) : { ...OneLeg.read(json), ml_dsa_65: null }),
  write: (value) => value.ed25519 + optional(bytes).write(value.ml_dsa_65),
};

export const MachineKey = variants({ p256: fixedBytes(65) });

/** The bytes of the modulus, if the key's first byte says that it is an RSA key. */
export function modulusBytes(key: string): number | undefined {
  return /^[234]0/.test(key) ? 8 * parseInt(key.slice(0, 2), 16) : undefined;
}

const PasskeyKey: Codec<string> = {
  read: (json) => fixedBytes(1 + (modulusBytes(bytes.read(json)) ?? 64)).read(json),
  write: (value) => value,
};

export const Passkey = struct({ rp_id: string, credential_id: bytes, key: PasskeyKey });
export type Passkey = Value<typeof Passkey>;

const Assertion = struct({ authenticator_data: bytes, client_data_json: bytes, signature: bytes });
export type Assertion = Value<typeof Assertion>;

export const RootSignature = variants({
  machine: struct({ key: MachineKey, signature: fixedBytes(64) }),
  passkey: struct({ passkey: Passkey, assertion: Assertion }),
});
export type RootSignature = Value<typeof RootSignature>;
