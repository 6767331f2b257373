// Written from the RFC and the format page, with none of the verifier's trees or messages.
import { createHash } from "node:crypto";
import { ed25519 } from "@noble/curves/ed25519.js";
import { ml_dsa44 } from "@noble/post-quantum/ml-dsa.js";
import { Header } from "../../dist/verify/types/chain.js";
import { anchor, forgePack, signed } from "./pack.js";
import { forgeProof } from "./single-proof.js";
import { bytes, hex } from "./values.js";

const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const sha256 = (...parts) => createHash("sha256").update(joined(...parts)).digest();
const long = (number) => bytes(number.toString(16).padStart(16, "0"));
const splitOf = (size) => 2 ** Math.ceil(Math.log2(size) - 1);

export const origin = `tenzro/${anchor.genesis_hash}`;
export const blocks = (history, count) => Array.from({ length: count }, (_, index) => hex(sha256(`${history} ${index}`)));

export function rootOf(leaves) {
  if (leaves.length === 1) return hex(sha256([0], bytes(leaves[0])));
  const split = splitOf(leaves.length);
  return hex(sha256([1], bytes(rootOf(leaves.slice(0, split))), bytes(rootOf(leaves.slice(split)))));
}

export function consistencyPath(size, leaves, isWhole = true) {
  if (size >= leaves.length) return isWhole ? [] : [rootOf(leaves)];
  const split = splitOf(leaves.length);
  const [left, right] = [leaves.slice(0, split), leaves.slice(split)];
  return size <= split ? [...consistencyPath(size, left, isWhole), rootOf(right)] : [...consistencyPath(size - split, right, false), rootOf(left)];
}

function peaksOf(leaves) {
  if (leaves.length === 0) return [];
  const whole = 2 ** Math.floor(Math.log2(leaves.length));
  return [rootOf(leaves.slice(0, whole)), ...peaksOf(leaves.slice(whole))];
}

/** A key of the type 1, 4 or 6. `line` signs a head's body. */
export function cosigner(name, type, seed = name) {
  const secret = sha256(seed);
  const { publicKey, secretKey } = type === 6 ? ml_dsa44.keygen(secret) : { publicKey: ed25519.getPublicKey(secret) };
  const id = sha256(`${name}\n`, [type], publicKey).subarray(0, 4);
  function signature(body, seconds) {
    const [from, size, root] = body.split("\n");
    if (type === 1) return ed25519.sign(joined(body), secret);
    if (type === 4) return joined(long(seconds), ed25519.sign(joined(`cosignature/v1\ntime ${seconds}\n${body}`), secret));
    const message = joined("subtree/v1\n\0", [Buffer.byteLength(name)], name, long(seconds), [from.length], from, long(0), long(Number(size)), Buffer.from(root, "base64"));
    return joined(long(seconds), ml_dsa44.sign(message, secretKey));
  }
  const line = (body, seconds = 1000, change = (each) => each) => `— ${name} ${joined(id, change(joined(signature(body, seconds)))).toString("base64")}\n`;
  return { name, key: `${name}+${hex(id)}+${joined([type], publicKey).toString("base64")}`, line };
}

export const signingAt = (signer, seconds, change) => ({ line: (body) => signer.line(body, seconds, change) });
export const policyOf = (witnesses, ...lines) => [...witnesses.map(({ name, key }) => `witness ${name} ${key}`), ...lines, ""].join("\n");

function cosignedOf(history, own, { by, later = 3, log = (leaves) => leaves, from = origin, respell = (text) => text, change }) {
  const leaves = log([...own, ...blocks("later", later)]);
  const body = `${from}\n${leaves.length}\n${Buffer.from(rootOf(leaves), "hex").toString("base64")}\n`;
  const head = respell(`${body}\n${by.map((signer) => signer.line(body)).join("")}`);
  const cosigned = structuredClone({ history, head, path: consistencyPath(own.length, leaves) });
  change?.(cosigned);
  return cosigned;
}

/** A pack or a single proof whose block, at height 10, has these ancestors. A head's `log` gives the leaves that are signed. */
export function forgeCosigned({ heads, ancestors = blocks("first", 10), value, isProof = false, ...plan }) {
  const history = { key: { history: {} }, value: value === null ? null : { history: { first: 10 - ancestors.length, peaks: peaksOf(ancestors), ...value } } };
  const file = (isProof ? forgeProof : forgePack)({ ...plan, alsoProven: [history] });
  const cosigned = heads.map((head) => cosignedOf(history, [...ancestors, signed("header", Header, file.chain.header)], head));
  return isProof ? { ...file, cosigned } : { ...file, log: [...file.log, ...cosigned.map((each) => ({ cosigned: each }))] };
}
