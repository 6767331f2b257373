// Signs in, and shows the page that the address names.

/** @import {Me, Visit} from "./types.js" */
import { agentPage } from "./agent.js";
import { agentsPage } from "./agents.js";
import { dropToken, get, hasToken, keepToken, onTokenChanged, post, request } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { closeDialogs, focusHeading } from "./dialog.js";
import { forensicsPage } from "./forensics.js";
import { overviewPage } from "./overview.js";
import { peoplePage } from "./people.js";
import { sectionsOf, shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { timelinePage } from "./timeline.js";
import { heading, problem } from "./widgets.js";

/** @type {Record<string, (visit: Visit) => Node[]>} */
const PAGES = {
  overview: overviewPage,
  agents: (visit) => (visit.id ? agentPage(visit) : agentsPage(visit)),
  timeline: timelinePage,
  approvals: approvalsPage,
  people: peoplePage,
  forensics: forensicsPage,
};
const LINK = "#link=";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let session = new AbortController();

function endSession() {
  session.abort();
  session = new AbortController();
  closeDialogs();
}

/** @param {unknown} [reason] */
function showSignIn(reason) {
  endSession();
  document.title = "Sign in · Tenzro Evidence";
  app.replaceChildren(signInPage(enter, reason));
  focusHeading();
}

async function signOut() {
  const ended = request("DELETE", "session");
  dropToken();
  // The token is gone from this browser even if the node cannot be told.
  await ended.catch(() => {});
  history.replaceState(null, "", location.pathname);
  showSignIn();
}

async function enter() {
  /** @type {Me} */
  const me = await get("me");
  endSession();
  const { frame, show } = shell(me, signOut, session.signal);
  let visit = new AbortController();

  function route() {
    if (location.hash.startsWith(LINK)) return;
    visit.abort();
    visit = new AbortController();
    closeDialogs();
    const [, name, id, query] = location.hash.match(/^#\/(\w+)(?:\/([\w:]+))?(?:\?(.*))?$/) ?? [];
    const section = sectionsOf(me).find((section) => section === name) ?? sectionsOf(me)[0];
    const isAstray = section !== name && !["", "#/"].includes(location.hash);
    if (isAstray) return show(section, [heading("No such page", "The address is wrong, or the page is not one that you may see.")]);
    const signal = AbortSignal.any([session.signal, visit.signal]);
    show(section, PAGES[section]({ me, id, query: new URLSearchParams(query), signal }));
  }
  function navigate() {
    route();
    scrollTo(0, 0);
    focusHeading();
  }
  addEventListener("hashchange", navigate, { signal: session.signal });
  app.replaceChildren(frame);
  route();
}

async function start() {
  try {
    if (location.hash.startsWith(LINK)) {
      const link = location.hash.slice(LINK.length);
      history.replaceState(null, "", location.pathname);
      keepToken((await post("session", { link })).token);
    }
    if (hasToken()) await enter();
    else showSignIn();
  } catch (error) {
    showSignIn(error);
  }
}

if (["127.0.0.1", "[::1]"].includes(location.hostname)) {
  // A passkey belongs to a host name, and an address is none.
  location.replace(Object.assign(new URL(location.href), { hostname: "localhost" }));
} else if (!isSecureContext) {
  app.append(problem("Passkeys need HTTPS. Ask the operator to put a TLS proxy in front of this node."));
} else {
  addEventListener("signedout", () => showSignIn("You have been signed out. Sign in again to go on."));
  addEventListener("hashchange", () => location.hash.startsWith(LINK) && start());
  onTokenChanged(start);
  start();
}
