// A signed entry of either format, which JSON writes as one flat object.
import type { Codec } from "../encoding/codec.js";
import { asObject, extended, member, split, struct } from "../encoding/composites.js";
import { bool, did, digest, string, u32 } from "../encoding/scalars.js";
import { ensure } from "../errors.js";
import type { Json, JsonObject } from "../reading/json.js";
import { Context, contextFields } from "./context.js";
import { Entry, kindName, placeFields, recorderFields, sessionId, type SignedEntry } from "./entry.js";
import { Event, isSelfReported, reportKinds } from "./event.js";
import { callPlaces, contextPlaces, HiddenParts, reportPlaces } from "./hidden-parts.js";
import { Signature } from "./keys.js";
import { Person } from "./parts.js";

type Content = Pick<SignedEntry, "event" | "context" | "openings" | "openedPerson">;

const commonFields = {
  version: u32,
  subject: did,
  node: did,
  generation: u32,
  session: digest,
  ...placeFields,
  ...recorderFields,
  kind: string,
  self_reported: bool,
  hash: digest,
  signature: Signature,
};
const Common = struct(commonFields);

function eventOf(kind: string, content: Json): Event {
  return Event.read(new Map([[kind, content]]));
}

function detailOf(members: JsonObject): Json {
  const detail = members.get("detail");
  ensure(detail !== undefined && members.size === 1, 'its event is not exactly the member "detail"');
  return detail;
}

function readFormatOne(kind: string, members: JsonObject): Content {
  return { event: eventOf(kind, kind === "tool_call" ? members : detailOf(members)), context: {}, openings: {} };
}

function coveredDetail(kind: string, detail: Json, parts: HiddenParts): Json {
  if (reportKinds.includes(kind)) return parts.cover(detail, reportPlaces);
  if (kind !== "violation") return detail;
  return new Map([...asObject(detail)].map(([name, content]) => [name, name === "model" ? parts.cover(content, reportPlaces) : content]));
}

function coveredEvent(kind: string, members: JsonObject, parts: HiddenParts): Event {
  const isCall = kind === "tool_call" || (kind === "model_call" && !members.has("detail"));
  return isCall ? eventOf("tool_call", parts.cover(members, callPlaces)) : eventOf(kind, coveredDetail(kind, detailOf(members), parts));
}

function readFormatTwo(kind: string, members: JsonObject): Content {
  const [hiding, others] = split(members, ["commitments", "salts"]);
  const parts = new HiddenParts(hiding);
  const [context, event] = split(parts.cover(others, contextPlaces), Object.keys(contextFields));
  const content = { event: coveredEvent(kind, event, parts), context: Context.read(context), openings: parts.openings() };
  return content.openings.person === undefined ? content : { ...content, openedPerson: member(others, "person", Person) };
}

/** Its SCALE is that of evidence in a transaction, which has no openings. */
export const FlatEntry: Codec<SignedEntry> = {
  read(json) {
    const [common, rest] = split(asObject(json), Object.keys(commonFields));
    const { version, subject, node, generation, session: id, kind, self_reported, ...fields } = Common.read(common);
    ensure(version === 1 || version === 2, "its version is not 1 or 2");
    const content = version === 1 ? readFormatOne(kind, rest) : readFormatTwo(kind, rest);
    const entry: SignedEntry = { ...fields, ...content, version, session: { subject, node, generation }, sessionId: id };
    ensure(kind === kindName(entry), "its kind does not fit its surface");
    ensure(id === sessionId(entry.session), "its session id is not that of its subject, node and generation");
    ensure(self_reported === isSelfReported(entry.event), "self_reported does not fit its kind");
    return entry;
  },
  write(entry) {
    const content = entry.version === 1 ? Entry.write(entry) : extended(Entry.write(entry), Context.write(entry.context));
    return content + entry.hash + Signature.write(entry.signature);
  },
};
