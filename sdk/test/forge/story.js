import { hashText } from "../../dist/verify/encoding/hashes.js";
import { commitmentOf } from "../../dist/verify/types/parts.js";
import { Ruling } from "../../dist/verify/types/event.js";
import { saltOf } from "./hiding.js";
import { call, forgePack, signed, zeros } from "./pack.js";
import { machine, signAsMachine } from "./roots.js";
import { at, filled } from "./values.js";

const policy = "permit(principal, action, resource);\n// </pre><img src=x>\u202e\n";
const person = { issuer: "https://id.example", subject: "ada<img src=x>\u200b" };
const asks = [{ tool: "files__read", arguments: commitmentOf({ salt: saltOf("arguments"), digest: zeros }) }];

/** A model's reply and the calls that follow it. Entry 6 spends the approval of entry 3, and entry 7 tries to again. */
export function forgeStory({ signer = signAsMachine, more = [], ...plan } = {}) {
  const approval = (earlier) => {
    const ruling = { held: earlier[3].hash, approver: machine, granted: true, expires_at: at(900) };
    return { event: { approval: { ruling, signature: signer(signed("ruling", Ruling, ruling)) } } };
  };
  const approved = (earlier) => ({ event: call({ tool: "delete", approval: earlier[3].hash }) });
  const entries = [
    { event: call({ surface: "llm", tool: "model:small" }), context: { run: "r7", model_id: "small-1", input_tokens: 30, output_tokens: 0, asks } },
    ([reply]) => ({ event: call({ policy: hashText(policy), completion: "ok" }), context: { asked_by: reply.hash, person } }),
    ([reply]) => ({ event: call({ policy: filled("99"), arguments_digest: filled("01") }), context: { asked_by: reply.hash, person }, hidden: ["person"] }),
    { event: call({ tool: "delete", outcome: { status: "held" } }) },
    approval,
    (earlier) => ({ event: { grant: { held: earlier[3].hash } } }),
    approved,
    approved,
    { event: call({ upstream: "client", tool: "Bash", surface: "client", completion: "ok" }), context: { asked_by: filled("98") } },
    { event: call({ outcome: { status: "refused", reason: "policy", rule: "no" } }) },
  ];
  const pack = forgePack({ version: 2, entries: [...entries, ...more], ...plan });
  return { ...pack, log: [...pack.log, { policy }] };
}
