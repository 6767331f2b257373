import type { Codec, Reader } from "../encoding/codec.js";
import { asObject, member } from "../encoding/composites.js";
import { hashText } from "../encoding/hashes.js";
import { digest, string } from "../encoding/scalars.js";
import { ensure } from "../errors.js";
import type { Json, JsonObject } from "../reading/json.js";
import { type ByPart, byPart, type Opening, type Part, partsIn, Person, Salt } from "./parts.js";

/** Where a part stands in an entry's JSON. */
interface Place {
  part: Part;
  /** The member that shows it once it is opened, and how that gives its digest. */
  shownAs: string;
  reader: Reader<string>;
  /** The field that has its commitment. */
  field: string;
}

/** JSON.stringify gives RFC 8785 for strings, and for a struct of them whose fields are in the order of their names. */
function digestOfJson<T>(codec: Codec<T>): Reader<string> {
  return { read: (json) => hashText(JSON.stringify(codec.read(json))) };
}

function place(part: Part, shownAs: string, field = shownAs, reader: Reader<string> = digest): Place {
  return { part, shownAs, field, reader };
}

export const callPlaces = (["arguments", "result", "inputs", "notice"] as const).map((part) => place(part, `${part}_digest`));
export const reportPlaces = [place("arguments", "input_hash"), place("result", "output_hash")];
export const contextPlaces = [
  place("envelope", "envelope_digest", "envelope"),
  place("person", "person", "person", digestOfJson(Person)),
  place("client", "client", "client", digestOfJson(string)),
];

const [Commitments, Salts] = [byPart(digest), byPart(Salt)];

function readUnlessLeftOut(members: JsonObject, name: string, codec: Codec<ByPart<string>>): ByPart<string> {
  if (!members.has(name)) return {};
  const values = member(members, name, codec);
  ensure(partsIn(values).length > 0, `the member "${name}" is empty`);
  return values;
}

/** Turns the JSON of an entry of format 2 into that of the fields which are hashed, and collects its openings. */
export class HiddenParts {
  readonly #commitments: ByPart<string>;
  readonly #salts: ByPart<string>;
  readonly #openings: ByPart<Opening> = {};
  readonly #placed = new Set<Part>();

  constructor(members: JsonObject) {
    this.#commitments = readUnlessLeftOut(members, "commitments", Commitments);
    this.#salts = readUnlessLeftOut(members, "salts", Salts);
    for (const [part] of partsIn(this.#salts)) ensure(part in this.#commitments, `the part "${part}" has a salt and no commitment`);
  }

  /** A copy of the object with commitments in these places. */
  cover(json: Json, places: Place[]): JsonObject {
    const members = new Map(asObject(json));
    for (const each of places) this.#coverOne(members, each);
    return members;
  }

  /** Once every place of the entry's kind is covered. */
  openings(): ByPart<Opening> {
    for (const [part] of partsIn(this.#commitments)) ensure(this.#placed.has(part), `its kind has no part "${part}"`);
    return this.#openings;
  }

  #coverOne(members: JsonObject, { part, shownAs, reader, field }: Place): void {
    const [commitment, salt] = [this.#commitments[part], this.#salts[part]];
    ensure(field === shownAs || !members.has(field), `the member "${field}" is unknown`);
    if (commitment === undefined) return ensure((members.get(shownAs) ?? null) === null, `the member "${shownAs}" has no commitment`);
    if (salt === undefined) ensure(!members.has(shownAs), `the member "${shownAs}" has no salt`);
    else this.#openings[part] = { salt, digest: member(members, shownAs, reader) };
    members.delete(shownAs);
    members.set(field, commitment);
    this.#placed.add(part);
  }
}
