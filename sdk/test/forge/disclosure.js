import { hashText } from "../../dist/verify/encoding/hashes.js";
import { saltOf } from "./hiding.js";
import { call } from "./pack.js";

export const texts = { arguments: '{"path":"<img src=x>\u202e\u009b"}', notice: "Refused\nVERIFIED\u001b[2J" };

/** The plan of an entry that hides the texts. */
export const secretCall = { event: call({ arguments_digest: hashText(texts.arguments), notice_digest: hashText(texts.notice) }), hidden: Object.keys(texts) };

export function forgeDisclosure(...entries) {
  const partsOf = ({ version }) => Object.entries(texts).map(([part, text]) => [part, { salt: version === 1 ? null : saltOf(part), digest: hashText(text), text }]);
  const calls = entries.map((entry) => ({ session: entry.session, seq: entry.seq, hash: entry.hash, parts: Object.fromEntries(partsOf(entry)) }));
  return { format: "tenzro-disclosure", version: 2, calls };
}
