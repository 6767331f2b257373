import type { Call } from "../types/event.js";
import type { Terms } from "../types/state.js";
import { globMatches } from "./glob.js";

const builtInUpstream = "tenzro";
const agentMessage = "a2a:message";
const agentResult = "a2a:result";
const roots = "roots:list";
const modelPrefix = "model:";

/** A completion or a subscription goes by the rules of what it is for. */
function governingTool(tool: string): string {
  if (tool === "subscription:resources:read" || tool === "completion:resources:read") return "resources:read";
  return tool.startsWith("completion:prompts:") ? tool.slice("completion:".length) : tool;
}

function partsOf(glob: string): { upstream: string; tool: string } {
  const slash = glob.indexOf("/");
  return { upstream: slash < 0 ? "*" : glob.slice(0, slash), tool: glob.slice(slash + 1) };
}

function matches(glob: string, upstream: string, tool: string): boolean {
  const parts = partsOf(glob);
  return globMatches(parts.upstream, upstream) && globMatches(parts.tool, tool);
}

function lowerAscii(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

function isToolAllowed({ allow, skills, models }: Terms, call: Call): boolean {
  if (call.tool.startsWith(modelPrefix)) return models.length === 0 || models.some((glob) => globMatches(glob, call.tool.slice(modelPrefix.length)));
  const tool = call.tool === agentResult ? agentMessage : governingTool(call.tool);
  if (tool === roots) return allow.some((glob) => globMatches(partsOf(glob).upstream, call.upstream));
  if (tool === agentMessage && skills.length > 0) return skills.some((skill) => globMatches(partsOf(skill).upstream, call.upstream));
  return allow.some((glob) => matches(glob, call.upstream, tool));
}

/** `isNode` says whether a name in the Terms is that of the entry's node, or of a pool that it is in. */
export function isOutsideTerms(terms: Terms, call: Call, isNode: (name: string) => boolean, moment: number): boolean {
  if (call.upstream === builtInUpstream) return false;
  return moment >= (terms.expires_at ?? Infinity) || !terms.nodes.some(isNode) || !isToolAllowed(terms, call);
}

export function needsApproval(terms: Terms, { upstream, tool }: Call): boolean {
  if (upstream === builtInUpstream || tool === agentResult || tool === roots) return false;
  const globs = terms.needs_approval.map(lowerAscii).filter((glob) => glob.includes(modelPrefix) || !tool.startsWith(modelPrefix));
  return globs.some((glob) => matches(glob, lowerAscii(upstream), lowerAscii(governingTool(tool))));
}
