// RISC Zero's Groth16 receipts, on BN254.
import { bn254 } from "@noble/curves/bn254.js";
import { littleEndian, type Value } from "../../verify/encoding/codec.js";
import { hash, textToHex } from "../../verify/encoding/hashes.js";
import { ensure, Failure } from "../../verify/errors.js";
import type { FinalityProgram } from "../../verify/types/money.js";

type Program = Value<typeof FinalityProgram>;

const { Fp, Fp2, Fp12 } = bn254.fields;
const zeros = "00".repeat(32);
const proofDigits = 2 * 256;
const longestJournalDigits = 2 * 65536;

function tagged(tag: string, children: string[], data = ""): string {
  return hash(hash(textToHex(tag)), ...children, data, littleEndian(children.length, 2));
}

function reversed(hex: string): string {
  return littleEndian(BigInt(`0x${hex}`), hex.length / 2);
}

function coordinate(hex: string, index: number): bigint {
  const value = BigInt(`0x${hex.slice(64 * index, 64 * index + 64)}`);
  ensure(value < Fp.ORDER, "a point is not canonical");
  return value;
}

function inGroup<Point extends { assertValidity(): void; is0(): boolean }>(make: () => Point): Point {
  try {
    const point = make();
    point.assertValidity();
    if (!point.is0()) return point;
  } catch {
    // Refused below.
  }
  throw new Failure("a point is not canonical, or not in its group");
}

function g1(hex: string) {
  return inGroup(() => bn254.G1.Point.fromAffine({ x: coordinate(hex, 0), y: coordinate(hex, 1) }));
}

function g2(hex: string) {
  const pair = (index: number) => Fp2.fromBigTuple([coordinate(hex, index + 1), coordinate(hex, index)]);
  return inGroup(() => bn254.G2.Point.fromAffine({ x: pair(0), y: pair(2) }));
}

function parametersDigest({ control_root, bn254_control_id_be, verifying_key: key }: Program): string {
  const inputs = key.ic.reduceRight((rest, point) => tagged("risc0_groth16.VerifyingKey.IC", [hash(point), rest]), zeros);
  const keyDigest = tagged("risc0_groth16.VerifyingKey", [...[key.alpha_g1, key.beta_g2, key.gamma_g2, key.delta_g2].map((point) => hash(point)), inputs]);
  return tagged("risc0.Groth16ReceiptVerifierParameters", [control_root, reversed(bn254_control_id_be), keyDigest]);
}

export function claimOf({ image_id }: Program, journal: string): string {
  const halted = tagged("risc0.SystemState", [zeros], "00".repeat(4));
  return tagged("risc0.ReceiptClaim", [zeros, image_id, halted, tagged("risc0.Output", [hash(journal), zeros])], "00".repeat(8));
}

export function checkReceipt(program: Program, journal: string, seal: string): void {
  const [selector, proof, key] = [seal.slice(0, -proofDigits), seal.slice(-proofDigits), program.verifying_key];
  ensure(journal.length <= longestJournalDigits, "a journal has at most 65536 bytes");
  ensure(proof.length === proofDigits && [0, 8].includes(selector.length), "a seal has 256 bytes, after a selector of 4 or none");
  ensure(parametersDigest(program).startsWith(selector), "the seal's selector is that of another version of the verifier than the governed one");
  const halves = [program.control_root, claimOf(program, journal)].flatMap((digest) => [reversed(digest.slice(0, 32)), reversed(digest.slice(32))]);
  const inputs = ["01", ...halves, program.bn254_control_id_be];
  const terms = key.ic.map((point, index) => g1(point).multiplyUnsafe(BigInt(`0x${inputs[index]}`)));
  const product = bn254.pairingBatch([
    { g1: g1(proof.slice(0, 128)).negate(), g2: g2(proof.slice(128, 384)) },
    { g1: g1(key.alpha_g1), g2: g2(key.beta_g2) },
    { g1: terms.reduce((sum, term) => sum.add(term)), g2: g2(key.gamma_g2) },
    { g1: g1(proof.slice(384)), g2: g2(key.delta_g2) },
  ]);
  ensure(Fp12.eql(product, Fp12.ONE), "the seal does not prove this journal for the governed program");
}
