// The Terms and the policies under which a pack's calls were decided.
import type { Subject } from "../checks/subjects.js";
import type { PolicyTexts } from "../ledger/policy-texts.js";
import { termsText, termsTitle } from "../wording/terms.js";
import { element, textBlock } from "./elements.js";

export function termsElements(subjects: Subject[]): HTMLElement[] {
  const versions = subjects.flatMap(({ did, versions }) => versions.flatMap((each) => [element("h4", termsTitle(did, each)), textBlock(termsText(each.terms))]));
  return [element("h3", "Terms"), ...(versions.length > 0 ? versions : [element("p", "The pack has no Terms.")])];
}

export function policyElements({ byDigest }: PolicyTexts): HTMLElement[] {
  const policies = [...byDigest].flatMap(([digest, text]) => [
    element("h4", `Policy ${digest}`),
    text === null ? element("p", "Calls name this policy, but its text is not in the pack.") : textBlock(text),
  ]);
  return [element("h3", "Policies"), ...(policies.length > 0 ? policies : [element("p", "No listed call names a policy.")])];
}
