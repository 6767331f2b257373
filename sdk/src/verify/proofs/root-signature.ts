import { p256 } from "@noble/curves/nist.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { hash, textToHex } from "../encoding/hashes.js";
import { type Json, parseJson } from "../reading/json.js";
import type { Assertion, Passkey, RootSignature } from "../types/keys.js";

const longestHex = 2 * 1024;
const userPresentAndVerified = 0b101;

function ecdsaHolds(signature: string, message: string, key: string, format: "compact" | "der"): boolean {
  return p256.verify(hexToBytes(signature), hexToBytes(message), hexToBytes(key), { format, lowS: false, prehash: true });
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
    ecdsaHolds(assertion.signature, authenticator + hash(client), passkey.key, "der")
  );
}

export function rootSignatureHolds({ kind, content }: RootSignature, statement: string): boolean {
  return kind === "machine"
    ? ecdsaHolds(content.signature, statement, content.key.content, "compact")
    : assertionHolds(content.passkey, content.assertion, statement);
}
