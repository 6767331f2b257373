import { anchorFields, anchorInputs, isAnchorFile } from "./anchor-text.js";
import { input } from "./form.js";

function takeAsAnchorFile(text: string): void {
  const transfer = new DataTransfer();
  transfer.items.add(new File([text], "pasted anchor file"));
  input("anchor-file").files = transfer.files;
  for (const id of anchorInputs) input(id).value = "";
}

/** Returns whether the text was an anchor, which the form now has. */
export function pasteAnchor(text: string): boolean {
  if (isAnchorFile(text)) {
    takeAsAnchorFile(text);
    return true;
  }
  const fields = anchorFields(text);
  if (fields === null) return false;
  input("anchor-file").value = "";
  for (const [id, value] of fields) input(id).value = value;
  return true;
}
