// Issues an agent's access token and shows it once, or revokes tokens.

/** @import {Agent, Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { confirm } from "./confirm.js";
import { snippet } from "./copy.js";
import { footer, form, openDialog, submitButton } from "./dialog.js";
import { element } from "./dom.js";
import { utc } from "./format.js";
import { giveOrder } from "./orders.js";
import { signAct } from "./signing.js";
import { task } from "./task.js";
import { button, field, named, notice, paragraph, select } from "./widgets.js";

/** @type {[seconds: string, label: string][]} */
const LIFETIMES = [
  ["3600", "1 hour"],
  ["86400", "1 day"],
  ["604800", "7 days"],
];

/** @param {{access_token: string, expires_in: number}} token */
function shownOnce({ access_token, expires_in }) {
  const server = { type: "http", url: `${location.origin}/mcp`, headers: { Authorization: `Bearer ${access_token}` } };
  const expiry = utc(new Date(Date.now() + 1000 * expires_in).toISOString());
  return [
    notice("warn", `Copy it now: it is not shown again. Whoever has it acts as this agent until ${expiry}.`),
    element("h3", {}, "Token"),
    snippet("Token", access_token),
    element("h3", {}, "For an MCP client"),
    snippet("MCP client settings", JSON.stringify({ mcpServers: { tenzro: server } }, null, 2)),
  ];
}

/**
 * @param {Me} me
 * @param {Agent} agent
 */
export function openToken(me, { agent_did, terms }) {
  const dialog = openDialog(["A token for ", named(terms.name)]);
  const { status, run } = task();
  const lifetime = select(LIFETIMES, "86400");
  lifetime.autofocus = true;

  /** @param {Progress} progress */
  async function issue(progress) {
    const token = await signAct(me, { token: { agent_did, expires_in: Number(lifetime.value) } }, progress, dialog.signal);
    dialog.show(shownOnce(token), footer(button("Done", dialog.close, { class: "primary" })));
  }

  dialog.show(
    form(
      () => run(issue),
      paragraph("The agent sends its token with each call. Its Terms hold whatever the token."),
      field("Good for", lifetime),
      status,
      footer(button("Cancel", dialog.close), submitButton("Sign and get the token")),
    ),
  );
}

/**
 * @param {Me} me
 * @param {string} agent_did
 * @param {string} name
 * @param {string | null} token_id With none, all of the agent's so far.
 */
export function revokeButton(me, agent_did, name, token_id) {
  const label = token_id ? "Revoke this token" : "Revoke all tokens";
  const words = {
    question: [`${label} of `, named(name), "?"],
    effect: "That holds on this node at once, and cannot be undone. An agent that has a key of its own can still sign in again.",
    answer: "Sign and revoke",
    style: /** @type {const} */ ("danger"),
    done: token_id ? "The token is revoked." : "Its tokens are revoked.",
  };
  const ask = () => confirm(words, (progress, signal) => giveOrder(me, ["tenzro_revokeTokens", { agent_did, token_id }], progress, signal));
  return button(label, ask, { class: "wary" });
}
