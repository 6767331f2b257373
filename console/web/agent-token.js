// Issues an agent's access token, and shows it once.

/** @import {Agent, Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { snippet } from "./copy.js";
import { footer, form, openDialog, submitButton } from "./dialog.js";
import { element } from "./dom.js";
import { utc } from "./format.js";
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
