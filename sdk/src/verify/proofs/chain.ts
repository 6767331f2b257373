import { digestOf, statement } from "../encoding/hashes.js";
import { ensure, within } from "../errors.js";
import { type Anchor, type Certificate, type ChainProof, Committee, Header, Vote } from "../types/chain.js";
import { checkSignature } from "./signature.js";

function rootOf(committee: Committee): string {
  return digestOf("committee", Committee, committee);
}

function checkCertificate(anchor: Anchor, committee: Committee, header: Header, { round, signers }: Certificate): void {
  ensure(header.committee_number === committee.number, "the header names another committee than the one in office");
  const block = statement(anchor, "header", Header, header);
  const vote = statement(anchor, "vote", Vote, { kind: "precommit", height: header.height, round, block });
  let previous = -1;
  let signedPower = 0n;
  for (const { member, signature } of signers) {
    const signer = committee.members[member];
    ensure(signer !== undefined && member > previous, "the signers are not rising places in the committee");
    within(`signer ${member}`, () => checkSignature(signature, vote, signer.key, committee.scheme));
    previous = member;
    signedPower += BigInt(signer.power);
  }
  const totalPower = committee.members.reduce((sum, { power }) => sum + BigInt(power), 0n);
  ensure(3n * signedPower > 2n * totalPower, "no more than two thirds of the committee signed");
}

/** Returns the committee that certified the block. */
export function checkChain(anchor: Anchor, chain: ChainProof): Committee {
  let committee = chain.genesis_committee;
  let height = 0;
  function advance(header: Header, certificate: Certificate): void {
    ensure(header.height > height, "its height is not above the one before");
    checkCertificate(anchor, committee, header, certificate);
    height = header.height;
  }

  ensure(rootOf(committee) === anchor.genesis_committee_root, "the first committee is not the anchor's");
  for (const [index, { header, certificate, next_committee }] of chain.handovers.entries()) {
    within(`hand-over ${index}`, () => {
      advance(header, certificate);
      ensure(next_committee.number === committee.number + 1, "the next committee does not have the next number");
      ensure(rootOf(next_committee) === header.next_committee_root, "the next committee is not the one that the header names");
    });
    committee = next_committee;
  }
  within("the block", () => advance(chain.header, chain.certificate));
  return committee;
}
