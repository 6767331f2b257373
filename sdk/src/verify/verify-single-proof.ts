import { DisclosureCheck } from "./checks/disclosures.js";
import { checkLoneEntry } from "./checks/lone-entry.js";
import { State } from "./checks/state.js";
import { checkWitnesses } from "./checks/witnesses.js";
import { ensure, within } from "./errors.js";
import type { Asked, Given } from "./options.js";
import { checkChain } from "./proofs/chain.js";
import { parseWellFormed } from "./reading/json.js";
import type { Report } from "./report.js";
import type { Committee } from "./types/chain.js";
import type { SignedEntry } from "./types/entry.js";
import { SingleProof } from "./types/single-proof.js";
import { singleProofReport } from "./verdict.js";

function checkAsked({ agent, requireHybrid }: Asked, entry: SignedEntry, committee: Committee): void {
  ensure(agent === null || agent === entry.session.subject, `the entry is not of the agent ${agent}`, "not_asked");
  ensure(!requireHybrid || committee.scheme === "hybrid", "the block's committee is not hybrid", "not_hybrid");
  ensure(!requireHybrid || entry.signature.ml_dsa_65 !== null, "the entry has no ML-DSA-65 signature", "not_hybrid");
}

function* unanswered({ asked, checkpoints }: Given): Generator<string> {
  if (asked.root !== null) yield "one entry cannot show all agents of a root";
  if (asked.from !== null || asked.to !== null) yield "one entry cannot show a period";
  if (asked.maxAgeMs !== null) yield "one entry cannot show that a log is up to date";
  if (checkpoints.length > 0) yield "one entry cannot be compared with a checkpoint";
}

/** Takes well-formed text, and throws `Failure` if something does not hold. */
export function verifySingleProof(text: string, given: Given): Report {
  const { chain, state: witnesses, audit, cosigned = [] } = SingleProof.read(parseWellFormed(text));
  const { entry, inclusion } = audit;
  const committee = within("chain", () => checkChain(given.anchor, chain), "chain");
  const state = within("state", () => new State(witnesses, chain.header.state_root));
  const { node } = within("audit", () => checkLoneEntry(given.anchor, state, entry, inclusion));
  within("state", () => state.ensureAllRead("the entry"));
  within("not what was asked for", () => checkAsked(given.asked, entry, committee));
  const vouching = checkWitnesses({ anchor: given.anchor, chain, committee }, cosigned, given.witnessPolicy);
  const disclosures = new DisclosureCheck(given.disclosures);
  disclosures.noteProven(entry);
  return singleProofReport({ chain, committee, node, entry }, { unmet: [...unanswered(given)], vouching, disclosed: disclosures.finish() });
}
