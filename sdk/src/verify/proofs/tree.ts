import { hash } from "../encoding/hashes.js";
import { ensure } from "../errors.js";

function leafHash(data: string): string {
  return hash("00", data);
}

function innerHash(left: string, right: string): string {
  return hash("01", left, right);
}

function half(count: number): number {
  return Math.floor(count / 2);
}

/** The root of the RFC 6962 tree that a path leads to, or null if the path does not fit the position and the size. */
export function rootFromPath(data: string, position: number, size: number, path: string[]): string | null {
  if (position >= size) return null;
  let node = leafHash(data);
  let used = 0;
  for (let index = position, last = size - 1; last > 0; index = half(index), last = half(last)) {
    const isRight = index % 2 === 1;
    if (!isRight && index === last) continue;
    const sibling = path[used++];
    if (sibling === undefined) return null;
    node = isRight ? innerHash(sibling, node) : innerHash(node, sibling);
  }
  return used === path.length ? node : null;
}

export interface Tree {
  size: number;
  root: string;
}

/** Whether the path is the RFC 6962 proof that the later tree begins with the earlier one, which is not empty. */
export function isConsistent(earlier: Tree, later: Tree, path: string[]): boolean {
  if (earlier.size >= later.size) return earlier.size === later.size && earlier.root === later.root && path.length === 0;
  let [index, last] = [earlier.size - 1, later.size - 1];
  while (index % 2 === 1) [index, last] = [half(index), half(last)];
  // The proof leaves out a subtree that is the whole earlier tree.
  const [start, ...siblings] = index === 0 ? [earlier.root, ...path] : path;
  if (start === undefined) return false;
  let [earlierRoot, laterRoot, used] = [start, start, 0];
  for (; last > 0; index = half(index), last = half(last)) {
    const isRight = index % 2 === 1;
    if (!isRight && index === last) continue;
    const sibling = siblings[used++];
    if (sibling === undefined) return false;
    if (isRight) earlierRoot = innerHash(sibling, earlierRoot);
    laterRoot = isRight ? innerHash(sibling, laterRoot) : innerHash(laterRoot, sibling);
  }
  return used === siblings.length && earlierRoot === earlier.root && laterRoot === later.root;
}

/** How many roots the frontier of a tree of this size has. */
export function peaksOf(size: number): number {
  return size.toString(2).replaceAll("0", "").length;
}

export class Frontier {
  #size: number;
  readonly #roots: string[];

  constructor(size: number, roots: string[]) {
    ensure(roots.length === peaksOf(size), "its frontier does not have one root for each set bit of first");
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
