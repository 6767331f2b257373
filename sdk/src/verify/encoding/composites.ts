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
      const members = asObject(json);
      for (const name of members.keys()) ensure(Object.hasOwn(fields, name), `the member ${quoted(name)} is unknown`);
      return Object.fromEntries(entries.map(([name, codec]) => [name, member(members, name, codec)])) as Fields<F>;
    },
    write: (value) => entries.map(([name, codec]) => codec.write(value[name])).join(""),
  };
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
