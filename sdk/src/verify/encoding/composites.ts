import { ensure, quoted, within } from "../errors.js";
import type { Json, JsonObject } from "../reading/json.js";
import { type Codec, compact, littleEndian, type Reader, type Value } from "./codec.js";

type Codecs = Record<string, Codec<unknown>>;
export type Fields<F extends Codecs> = { [Name in keyof F]: Value<F[Name]> };
export type Variant<V extends Codecs> = { [Name in keyof V]: { kind: Name; content: Value<V[Name]> } }[keyof V];

export function asObject(json: Json): JsonObject {
  ensure(json instanceof Map, "it is not an object");
  return json;
}

export function member<T>(members: JsonObject, name: string, reader: Reader<T>): T {
  const json = members.get(name);
  ensure(json !== undefined, `the member "${name}" is missing`);
  return within(name, () => reader.read(json));
}

/** The members that have one of the names, and the others. */
export function split(members: JsonObject, names: string[]): [JsonObject, JsonObject] {
  const [named, others]: [JsonObject, JsonObject] = [new Map(), new Map()];
  for (const [name, json] of members) (names.includes(name) ? named : others).set(name, json);
  return [named, others];
}

function knownMembers(json: Json, fields: Codecs): JsonObject {
  const members = asObject(json);
  for (const name of members.keys()) ensure(Object.hasOwn(fields, name), `the member ${quoted(name)} is unknown`);
  return members;
}

export function list<T>(item: Codec<T>): Codec<T[]> {
  return {
    read(json) {
      ensure(Array.isArray(json), "it is not a list");
      return json.map((each, index) => within(`item ${index}`, () => item.read(each)));
    },
    write: (items) => compact(items.length) + items.map((each) => item.write(each)).join(""),
  };
}

export function optional<T>(content: Codec<T>): Codec<T | null> {
  return {
    read: (json) => (json === null ? null : content.read(json)),
    write: (value) => (value === null ? "00" : `01${content.write(value)}`),
  };
}

export function struct<F extends Codecs>(fields: F): Codec<Fields<F>> {
  const entries = Object.entries(fields);
  return {
    read(json) {
      const members = knownMembers(json, fields);
      return Object.fromEntries(entries.map(([name, codec]) => [name, member(members, name, codec)])) as Fields<F>;
    },
    write: (value) => entries.map(([name, codec]) => codec.write(value[name])).join(""),
  };
}

/** A struct of at most 16 fields, of which any may be left out. */
export function sparse<F extends Codecs>(fields: F): Codec<Partial<Fields<F>>> {
  const entries = Object.entries(fields).map(([name, codec], place) => ({ name, codec, bit: 1 << place }));
  return {
    read(json) {
      const members = knownMembers(json, fields);
      for (const [name, each] of members) ensure(!Array.isArray(each) || each.length > 0, `the member "${name}" is empty`);
      const present = entries.filter(({ name }) => members.has(name));
      return Object.fromEntries(present.map(({ name, codec }) => [name, member(members, name, codec)])) as Partial<Fields<F>>;
    },
    write(value) {
      const present = entries.filter(({ name }) => value[name] !== undefined);
      const bits = present.reduce((sum, { bit }) => sum + bit, 0);
      return littleEndian(bits, 2) + present.map(({ name, codec }) => codec.write(value[name])).join("");
    },
  };
}

/** The SCALE of a value of format 1 with what format 2 adds to it. */
export function extended(first: string, added: string): string {
  return littleEndian(130, 1) + first + added;
}

/** An enum whose variants have no content. */
export function oneOf<const Name extends string>(...names: Name[]): Codec<Name> {
  return {
    read(json) {
      const name = names.find((each) => each === json);
      ensure(name !== undefined, `it is not one of ${names.join(", ")}`);
      return name;
    },
    write: (name) => littleEndian(names.indexOf(name), 1),
  };
}

/** The content of a variant that JSON writes as a bare string. */
export const bare: Codec<null> = { read: () => null, write: () => "" };

/** An enum. `places` gives the variants' bytes where a pack has only some of the variants. */
export function variants<V extends Codecs>(contents: V, places?: Record<keyof V, number>): Codec<Variant<V>> {
  const names = Object.keys(contents);
  const codecs = new Map(Object.entries(contents));
  return {
    read(json) {
      const members = typeof json === "string" ? new Map([[json, null]]) : asObject(json);
      const [kind] = members.keys();
      ensure(kind !== undefined && members.size === 1, "it does not have exactly one member");
      const codec = codecs.get(kind);
      ensure(codec !== undefined, `the variant ${quoted(kind)} is unknown`);
      ensure((codec === bare) === (typeof json === "string"), `the variant "${kind}" has another form`);
      return { kind, content: member(members, kind, codec) } as Variant<V>;
    },
    write({ kind, content }) {
      const place = places ? places[kind] : names.indexOf(kind as string);
      return littleEndian(place, 1) + (contents[kind] as Codec<unknown>).write(content);
    },
  };
}
