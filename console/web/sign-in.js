// The page for someone who is not signed in.

/** @import {Child} from "./dom.js" */
/** @import {Progress} from "./task.js" */
import { addCommand } from "./add-passkey.js";
import { get, keepToken, post } from "./api.js";
import { copyable, snippet } from "./copy.js";
import { element, nodesOf } from "./dom.js";
import { icon } from "./icons.js";
import { createPasskey, keptPublicKey, signWithPasskey } from "./passkey.js";
import { brand } from "./shell.js";
import { task } from "./task.js";
import { button, code, linkButton, note, paragraph, problem, stack } from "./widgets.js";

const SUGGESTED_FUNDS = 1_000_000;

/** @param {{root_did: string, code: string}} made */
const waysOn = (made) => [
  paragraph("It speaks for nobody yet. Take one of these two ways, then sign in."),
  element("h2", {}, "Add it to a root that you have"),
  note("Paste this under “Add another device” in a console where you are signed in. Or run it where you keep that root's key."),
  addCommand(made.code),
  element("h2", {}, "Or make it a new root"),
  copyable("New root", made.root_did),
  note("Ask the operator to fund it and, unless this is a dev node, to list it under ", code("roots"), " in node.toml."),
  snippet("Command that funds the root", `tenzro pay --to ${made.root_did} --amount ${SUGGESTED_FUNDS}`),
];

/**
 * @param {() => Promise<void>} enter
 * @param {unknown} [reason] Why the person is here and not in the console.
 */
export function signInPage(enter, reason) {
  const { status, run } = task();
  const title = element("h1", { tabindex: -1 });
  const body = stack();

  /**
   * @param {string} name
   * @param {Child[]} children
   */
  function show(name, ...children) {
    title.textContent = name;
    body.replaceChildren(...nodesOf(children));
    title.focus();
  }

  /** @param {object} proof */
  async function openSession(proof) {
    /** @type {{token: string} | {choose: string[]}} */
    const answer = await post("session", proof);
    if ("token" in answer) {
      keepToken(answer.token);
      return enter();
    }
    const choices = answer.choose.map((root_did) => button(code(root_did), () => run(() => openSession({ ...proof, root_did }))));
    show("Choose a root", paragraph("Your passkey speaks for several."), choices, status, button("Start again", welcome));
  }

  /** @param {Progress} progress */
  async function signIn(progress) {
    progress("Follow your browser's prompt…");
    const { challenge, ticket } = await get("challenge");
    const signed = await signWithPasskey(challenge, []);
    await openSession({ ticket, ...signed, public_key: keptPublicKey(signed.credential_id) });
  }

  /** @param {Progress} progress */
  async function create(progress) {
    progress("Follow your browser's prompt…");
    const made = await post("passkey-code", await createPasskey([]));
    show("Your passkey is made", waysOn(made), status, signInButton);
  }

  const signInButton = button([icon("key"), "Sign in with a passkey"], () => run(signIn), { class: "primary" });
  const company = stack();
  company.hidden = true;
  // The other ways in work without this one.
  get("ways").then(({ company: url }) => {
    if (url) company.append(linkButton("Sign in with your company account", url));
    company.hidden = !url;
  }, () => {});
  const welcome = () =>
    show(
      "Sign in",
      element("p", { class: "muted" }, "See what your AI agents did, rule on what they ask for, and export the evidence."),
      status,
      company,
      signInButton,
      button("Create a passkey", () => run(create)),
      note("If you run this node, ", code("tenzro access console-link"), " prints a link that signs you in once."),
    );

  welcome();
  if (reason) status.append(problem(reason));
  return element("main", { class: "door" }, brand(), element("div", { class: "card" }, title, body));
}
