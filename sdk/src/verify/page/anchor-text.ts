const patterns = {
  "chain-id": /chain[-_]id["\s:=]+(\d+)(?![\w.])/g,
  "genesis-hash": /genesis[-_]hash["\s:=]+(\w+)/g,
  "genesis-committee-root": /genesis[-_]committee[-_]root["\s:=]+(\w+)/g,
};

export const anchorInputs = Object.keys(patterns);

function isEvidence(text: string): boolean {
  return /"(format|scope|chain|anchor)"/.test(text);
}

/** Whether the text is JSON with more than the three fields. It is then read as a file, so that no witness policy is lost. */
export function isAnchorFile(text: string): boolean {
  const members = text.match(/"\s*:/g) ?? [];
  return !isEvidence(text) && text.includes('"genesis_hash"') && members.length > anchorInputs.length;
}

/** The three fields from an anchor's flags or JSON, by the ids of their inputs. Null for other text, such as a pack's. */
export function anchorFields(text: string): [string, string][] | null {
  if (isEvidence(text)) return null;
  const fields: [string, string][] = [];
  for (const [id, pattern] of Object.entries(patterns)) {
    const [first, second] = text.matchAll(pattern);
    if (first?.[1] === undefined || second !== undefined) return null;
    fields.push([id, first[1]]);
  }
  return fields;
}
