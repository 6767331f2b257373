// Requests to the node. The token is in no cookie, so a browser never sends it on another site's behalf.

const TOKEN = "tenzro-console-token";

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error?: {message?: string}, split?: {from: string, to: string}[]} | null} body
   */
  constructor(status, body) {
    super(body?.error?.message ?? `the node answered with status ${status}`);
    this.status = status;
    this.split = body?.split;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);

export const dropToken = () => sessionStorage.removeItem(TOKEN);

/**
 * A path without a leading slash is one of the console's own.
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} [options]
 */
export async function request(method, path, { body, signal } = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(path.startsWith("/") ? path : `/console/api/${path}`, {
    method,
    signal,
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The node cannot be reached. Check that it is running, and your connection.");
  });
  if (response.ok) return response;
  if (response.status === 401 && token && token === sessionStorage.getItem(TOKEN)) {
    dropToken();
    dispatchEvent(new Event("signedout"));
  }
  throw new Refusal(response.status, await response.json().catch(() => null));
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = async (path, signal) => (await request("GET", path, { signal })).json();

/**
 * @param {string} path
 * @param {object} body
 */
export const post = async (path, body) => (await request("POST", path, { body })).json();

/**
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} members Empty ones are left out.
 */
export function withQuery(path, members) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(members)) if (value) query.set(name, String(value));
  return query.size ? `${path}?${query}` : path;
}
