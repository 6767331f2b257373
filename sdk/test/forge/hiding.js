import { digestOf, hashText } from "../../dist/verify/encoding/hashes.js";
import { Body } from "../../dist/verify/types/entry.js";
import { commitmentOf, partNames } from "../../dist/verify/types/parts.js";
import { typed } from "./values.js";

const shownAs = {
  arguments_digest: "arguments",
  input_hash: "arguments",
  result_digest: "result",
  output_hash: "result",
  inputs_digest: "inputs",
  notice_digest: "notice",
  envelope_digest: "envelope",
  person: "person",
  client: "client",
};

export const saltOf = (part) => `a${partNames.indexOf(part)}`.repeat(16);

/** Copies the value, with the members that `change` gives in place of each that shows a part. */
function changeParts(value, change) {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  const members = Object.entries(value).flatMap(([name, each]) => (shownAs[name] && each !== null ? change(shownAs[name], name, each) : [[name, changeParts(each, change)]]));
  return Object.fromEntries(members);
}

/** What an entry of format 2 hashes and what it shows, from an event and a context that have every part in the open. */
export function hide({ key, identity, severity }, event, { context = {}, hidden = [], salts: chosen = {} }) {
  const [commitments, salts] = [{}, {}];
  const committed = changeParts({ event, context }, (part, name, value) => {
    const salt = chosen[part] ?? saltOf(part);
    commitments[part] = commitmentOf({ salt, digest: name === part ? hashText(JSON.stringify(value)) : value });
    if (!hidden.includes(part)) salts[part] = salt;
    return [[part === "envelope" ? part : name, commitments[part]]];
  });
  const shown = changeParts({ event, context }, (part, name, value) => (hidden.includes(part) ? [] : [[name, value]]));
  const lists = Object.entries({ commitments, salts }).filter(([, values]) => Object.keys(values).length > 0);
  const body = digestOf("entry-body", Body, typed(Body, { key, identity, severity, ...committed }));
  return { body, event: shown.event, members: { ...shown.context, ...Object.fromEntries(lists) } };
}
