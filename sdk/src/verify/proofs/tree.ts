import { hash } from "../encoding/hashes.js";
import { ensure } from "../errors.js";

function leafHash(data: string): string {
  return hash("00", data);
}

function innerHash(left: string, right: string): string {
  return hash("01", left, right);
}

/** The root of the RFC 6962 tree that a path leads to, or null if the path does not fit the position and the size. */
export function rootFromPath(data: string, position: number, size: number, path: string[]): string | null {
  if (position >= size) return null;
  let node = leafHash(data);
  let used = 0;
  for (let index = position, last = size - 1; last > 0; index = Math.floor(index / 2), last = Math.floor(last / 2)) {
    const isRight = index % 2 === 1;
    if (!isRight && index === last) continue;
    const sibling = path[used++];
    if (sibling === undefined) return null;
    node = isRight ? innerHash(sibling, node) : innerHash(node, sibling);
  }
  return used === path.length ? node : null;
}

export class Frontier {
  #size: number;
  readonly #roots: string[];

  constructor(size: number, roots: string[]) {
    ensure(roots.length === size.toString(2).replaceAll("0", "").length, "its frontier does not have one root for each set bit of first");
    this.#size = size;
    this.#roots = [...roots];
  }

  append(data: string): void {
    let node = leafHash(data);
    for (let size = this.#size; size % 2 === 1; size = (size - 1) / 2) node = innerHash(this.#roots.pop() as string, node);
    this.#roots.push(node);
    this.#size += 1;
  }

  root(): string {
    return this.#roots.length === 0 ? hash() : this.#roots.reduceRight((right, left) => innerHash(left, right));
  }
}
