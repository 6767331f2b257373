// Works an answer of tenzro_verifyEvidence out again, from the caller's items and proven state alone.
import { hexToBytes } from "@noble/hashes/utils.js";
import { list } from "../../verify/encoding/composites.js";
import { hash, statement } from "../../verify/encoding/hashes.js";
import { formatTime } from "../../verify/encoding/time.js";
import { ensure, Failure } from "../../verify/errors.js";
import { ed25519Holds } from "../../verify/proofs/ed25519.js";
import { rootSignatureHolds } from "../../verify/proofs/root-signature.js";
import { mlDsaHolds } from "../../verify/proofs/signature.js";
import { entryHash } from "../../verify/types/entry.js";
import { Payment } from "../../verify/types/money.js";
import { TermsRecord, type Values } from "../../verify/types/state.js";
import { Item, Measured, type Reading } from "../codecs.js";
import { fromPlain, toPlain } from "../plain.js";
import { machineDid } from "../signer.js";
import type { Answer, ItemAnswer } from "../types.js";
import { auditFacts } from "./audit.js";
import { checkReceipt, claimOf } from "./receipt.js";
import { type ProvenState, proving } from "./state.js";

interface Checked {
  digest: string | null;
  reason?: string;
  facts?: object;
}

function checked(digest: string, facts: () => object): Checked {
  try {
    return { digest, facts: facts() };
  } catch (error) {
    if (error instanceof Failure) return { digest, reason: error.message };
    throw error;
  }
}

function checkTerms(state: ProvenState, agent: string): Checked {
  const lists = state.readOrNull("lists", { subject: agent });
  if (!lists?.terms_versions) return { digest: null, reason: "the chain has no Terms for this agent" };
  const record = state.read("terms", { agent, version: lists.terms_versions });
  const { root_did, version, expires_at } = record.terms;
  const halts = lists.halts > 0 ? state.read("halt", { agent, index: lists.halts - 1 }).after : null;
  const causes = {
    revoked: Boolean(state.readOrNull("root", { root: root_did })?.revoked ?? halts?.revoked),
    quarantined: halts?.quarantined_by_root || halts?.quarantined_by_governance,
    expired: expires_at !== null && state.header.time >= expires_at,
  };
  const [status] = Object.entries(causes).find(([, applies]) => applies) ?? [];
  const facts = { agent_did: agent, root_did, version, status: status ?? "in_force", expires_at };
  return { digest: statement(state.anchor, "terms", TermsRecord, record), facts, ...(status && { reason: `the agent or its Terms are ${status}` }) };
}

function checkSettlement(state: ProvenState, payment_id: string): Checked {
  const place = state.readOrNull("payment", { payment_id });
  if (place === null) return { digest: null, reason: "the chain has no such payment" };
  const payment = state.read("subject_payment", { subject: place.payer, index: place.index });
  return { digest: statement(state.anchor, "payment", Payment, payment), facts: payment };
}

function hasSigned({ classical, ml_dsa_65 }: Values["device"]["key"], message: string, signature: string): boolean {
  const [first, second] = [signature.slice(0, 128), signature.slice(128)];
  if (first.length < 128) return false;
  const firstHolds =
    classical.kind === "p256"
      ? rootSignatureHolds({ kind: "machine", content: { key: classical, signature: first } }, message)
      : ed25519Holds(hexToBytes(first), hexToBytes(message), hexToBytes(classical.content));
  return firstHolds && (ml_dsa_65 === "" ? second === "" : mlDsaHolds(hexToBytes(second), hexToBytes(message), hexToBytes(ml_dsa_65)));
}

function checkReading(state: ProvenState, { signature, ...measured }: Reading): Checked {
  const digest = statement(state.anchor, "reading", Measured, measured);
  return checked(digest, () => {
    const device = state.readOrNull("device", { device: measured.device_did });
    ensure(device !== null, "the device is not registered");
    const { key, owner, identity } = device;
    ensure(hasSigned(key, digest, signature), "the device's registered key did not sign this reading");
    ensure(device.revoked === null && !state.readOrNull("root", { root: owner })?.revoked, "the device, or its owner, is revoked");
    ensure(key.classical.kind !== "p256" || !state.readOrNull("node", { node: machineDid(key.classical.content) })?.compromise, "the device's key is declared compromised");
    return { ...measured, owner, identity };
  });
}

function checkFinality(state: ProvenState, journal: string, seal: string): Checked {
  const program = state.readOrNull("finality_program", {});
  if (program === null) return { digest: null, reason: "no finality program is governed" };
  return checked(claimOf(program, journal), () => {
    checkReceipt(program, journal, seal);
    return { image_id: program.image_id, journal_digest: hash(journal) };
  });
}

/** Of the node's own copy of the item only a missing inclusion proof is taken. */
function check(state: ProvenState, { kind, content }: Item, given: Item | undefined): Checked {
  switch (kind) {
    case "audit": {
      const inclusion = content.inclusion ?? (given?.kind === "audit" ? given.content.inclusion : null);
      return checked(entryHash(state.anchor, content.entry), () => auditFacts(state, { ...content, inclusion }));
    }
    case "terms":
      return checkTerms(state, content.agent_did);
    case "settlement":
      return checkSettlement(state, content.payment_id);
    case "sensor_data":
      return checkReading(state, content);
    case "finality_proof":
      return checkFinality(state, content.journal, content.seal);
    case "document":
      return { digest: content.digest, reason: "a document is bound by its digest only; the chain cannot say that it is true" };
  }
}

export function provenAnswer(state: ProvenState, asked: Item[], givenItems: unknown): Answer {
  const given = proving(() => fromPlain(list(Item), givenItems));
  const items = asked.map((item, index) => {
    const result = check(state, item, given[index]);
    return toPlain({ kind: item.kind, verified_on_chain: result.reason === undefined, ...result }) as ItemAnswer;
  });
  return { height: state.header.height, block_time: formatTime(state.header.time), items, proven: true };
}
