// Requests to the node. The token is in no cookie, so a browser never sends it on another site's behalf.

const TOKEN = "tenzro-console-token";
const NO_SUCH_THING = "the node knows nothing at this address. Check that the link is whole";

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error?: {message?: string}, split?: {from: string, to: string}[]} | null} body
   */
  constructor(status, body) {
    super(body?.error?.message ?? (status === 400 || status === 404 ? NO_SUCH_THING : `the node answered with status ${status}`));
    this.status = status;
    this.split = body?.split;
  }
}

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

/** @param {string} token */
export const keepToken = (token) => localStorage.setItem(TOKEN, token);

export const dropToken = () => localStorage.removeItem(TOKEN);

/**
 * A path without a leading slash is one of the console's own.
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal, pass?: string}} [options]
 */
export async function request(method, path, { body, signal, pass } = {}) {
  const token = pass ?? localStorage.getItem(TOKEN);
  const response = await fetch(path.startsWith("/") ? path : `/console/api/${path}`, {
    method,
    signal,
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The node cannot be reached. Check that it is running, and your connection.");
  });
  if (response.ok) return response;
  if (response.status === 401 && token && token === localStorage.getItem(TOKEN)) {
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
 * @param {AbortSignal} [signal]
 */
export const post = async (path, body, signal) => (await request("POST", path, { body, signal })).json();

/**
 * A JSON-RPC method.
 * @param {string} method
 * @param {object} params
 * @param {string} [pass] In place of the sign-in.
 */
export async function call(method, params, pass) {
  const { result, error } = await (await request("POST", "/", { body: { jsonrpc: "2.0", id: 1, method, params }, pass })).json();
  if (error) throw new Error(error.message);
  return result;
}

/**
 * Hears when another tab signs in or out.
 * @param {() => unknown} listener
 */
export const onTokenChanged = (listener) => addEventListener("storage", ({ key }) => key === TOKEN && listener());

/**
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} members Empty ones are left out.
 */
export function withQuery(path, members) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(members)) if (value) query.set(name, String(value));
  return query.size ? `${path}?${query}` : path;
}
