import { ensure, quoted, within } from "../errors.js";
import { type NoteKey, readKey } from "./key.js";

const mostDefinitions = 256;
const nobody = "none";

export interface Cosigner {
  name: string;
  key: NoteKey;
}

export interface Group {
  name: string;
  needed: number;
  members: Party[];
}

export type Party = Cosigner | Group;

export interface WitnessPolicy {
  logs: NoteKey[];
  cosigners: Cosigner[];
  /** Null if nobody has to vouch. */
  quorum: Party | null;
}

function neededOf(word: string, members: number): number {
  const needed = /^any$/i.test(word) ? 1 : /^all$/i.test(word) ? members : /^\d+$/.test(word) ? Number(word) : NaN;
  ensure(needed >= 1 && needed <= members, "the group's threshold is not any, all, or a number from 1 to the number of its members");
  return needed;
}

class PolicyReader {
  readonly #logs: NoteKey[] = [];
  readonly #cosigners: Cosigner[] = [];
  readonly #parties = new Map<string, Party>();
  readonly #members = new Set<string>();
  #quorum: Party | null | undefined;

  line([keyword = "", ...words]: string[]): void {
    if (/^log$/i.test(keyword)) this.#log(words);
    else if (/^witness$/i.test(keyword)) this.#witness(words);
    else if (/^group$/i.test(keyword)) this.#group(words);
    else if (/^quorum$/i.test(keyword)) this.#setQuorum(words);
    else ensure(keyword === "" || keyword.startsWith("#"), "it does not begin with log, witness, group or quorum");
    ensure(this.#logs.length + this.#parties.size <= mostDefinitions, "there are over 256 logs, witnesses and groups");
  }

  finish(): WitnessPolicy {
    ensure(this.#quorum !== undefined, "it has no quorum line");
    return { logs: this.#logs, cosigners: this.#cosigners, quorum: this.#quorum };
  }

  #log([text, ...url]: string[]): void {
    ensure(text !== undefined && url.length <= 1, "it is not log KEY [URL]");
    const key = readKey(text);
    ensure(key.type === "log", "a log's key is not of type 0x01");
    ensure(this.#logs.every(({ publicKey }) => publicKey !== key.publicKey), "another log has the same public key");
    this.#logs.push(key);
  }

  #witness([name, text, ...url]: string[]): void {
    ensure(name !== undefined && text !== undefined && url.length <= 1, "it is not witness NAME KEY [URL]");
    const cosigner = { name, key: readKey(text) };
    ensure(cosigner.key.type !== "log", "a witness's key is not of type 0x04 or 0x06");
    ensure(this.#cosigners.every(({ key }) => key.publicKey !== cosigner.key.publicKey), "another witness has the same public key");
    this.#define(cosigner);
    this.#cosigners.push(cosigner);
  }

  #group([name, threshold, ...names]: string[]): void {
    ensure(name !== undefined && threshold !== undefined, "it is not group NAME K MEMBER…");
    this.#define({ name, needed: neededOf(threshold, names.length), members: names.map((member) => this.#enlist(member)) });
  }

  #setQuorum([name, ...rest]: string[]): void {
    ensure(name !== undefined && rest.length === 0, "it is not quorum NAME");
    ensure(this.#quorum === undefined, "it is a second quorum");
    this.#quorum = name === nobody ? null : this.#named(name);
  }

  #define(party: Party): void {
    ensure(party.name !== nobody, 'the name "none" cannot be defined');
    ensure(!this.#parties.has(party.name), `the name ${quoted(party.name)} is defined twice`);
    this.#parties.set(party.name, party);
  }

  #enlist(name: string): Party {
    ensure(!this.#members.has(name), `${quoted(name)} is a member twice`);
    this.#members.add(name);
    return this.#named(name);
  }

  #named(name: string): Party {
    const party = this.#parties.get(name);
    ensure(party !== undefined, `no earlier line defines ${quoted(name)}`);
    return party;
  }
}

export function readPolicy(text: string): WitnessPolicy {
  const reader = new PolicyReader();
  for (const [index, line] of text.split(/\r?\n/).entries()) within(`line ${index + 1}`, () => reader.line(line.match(/[^ \t]+/g) ?? []));
  return reader.finish();
}
