import { pow } from "@noble/curves/abstract/modular.js";
import { p256 } from "@noble/curves/nist.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { hash, textToHex } from "../encoding/hashes.js";
import { type Json, parseJson } from "../reading/json.js";
import { type Assertion, type Passkey, type RootSignature, modulusBytes } from "../types/keys.js";

const longestHex = 2 * 1024;
const userPresentAndVerified = 0b101;
/** The DER that names SHA-256 in front of a digest (RFC 8017, 9.2). */
const sha256DigestInfo = "3031300d060960864801650304020105000420";

function ecdsaHolds(signature: string, message: string, key: string, format: "compact" | "der"): boolean {
  return p256.verify(hexToBytes(signature), hexToBytes(message), hexToBytes(key), { format, lowS: false, prehash: true });
}

/** RSASSA-PKCS1-v1_5 with SHA-256. The whole block is compared, so none of it is parsed. */
function rsaHolds(signature: string, message: string, modulus: string): boolean {
  if (signature.length !== modulus.length || !/^[89a-f].*[13579bdf]$/.test(modulus)) return false;
  const block = "0001" + `00${sha256DigestInfo}${hash(message)}`.padStart(modulus.length - 4, "f");
  const number = (hex: string) => BigInt(`0x${hex}`);
  return number(signature) < number(modulus) && pow(number(signature), 65537n, number(modulus)) === number(block);
}

function passkeyHasSigned(signature: string, message: string, key: string): boolean {
  return modulusBytes(key) ? rsaHolds(signature, message, key.slice(2)) : ecdsaHolds(signature, message, key, "der");
}

function base64Url(hex: string): string {
  return btoa(String.fromCharCode(...hexToBytes(hex))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function readClientData(hex: string): Json {
  try {
    return parseJson(new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(hexToBytes(hex)));
  } catch {
    return null;
  }
}

function clientDataFits(hex: string, statement: string, relyingParty: string): boolean {
  const data = readClientData(hex);
  if (!(data instanceof Map)) return false;
  const origin = data.get("origin");
  const site = typeof origin === "string" ? origin.replace(/:\d{1,5}$/, "") : null;
  return (
    data.get("type") === "webauthn.get" &&
    data.get("challenge") === base64Url(statement) &&
    (!data.has("crossOrigin") || data.get("crossOrigin") === false) &&
    (site === `https://${relyingParty}` || (relyingParty === "localhost" && site === "http://localhost"))
  );
}

function assertionHolds(passkey: Passkey, assertion: Assertion, statement: string): boolean {
  const { authenticator_data: authenticator, client_data_json: client } = assertion;
  return (
    /^[a-z0-9.-]{1,253}$/.test(passkey.rp_id) &&
    passkey.credential_id !== "" &&
    [passkey.credential_id, authenticator, client].every((hex) => hex.length <= longestHex) &&
    authenticator.length >= 2 * 37 &&
    authenticator.startsWith(hash(textToHex(passkey.rp_id))) &&
    (parseInt(authenticator.slice(64, 66), 16) & userPresentAndVerified) === userPresentAndVerified &&
    clientDataFits(client, statement, passkey.rp_id) &&
    passkeyHasSigned(assertion.signature, authenticator + hash(client), passkey.key)
  );
}

export function rootSignatureHolds({ kind, content }: RootSignature, statement: string): boolean {
  return kind === "machine"
    ? ecdsaHolds(content.signature, statement, content.key.content, "compact")
    : assertionHolds(content.passkey, content.assertion, statement);
}
