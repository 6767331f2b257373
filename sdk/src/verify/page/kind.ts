import { type Kind, kindOf } from "../reading/file.js";
import { input } from "./form.js";

export function chosenKind(): Kind {
  return input("is-package").checked ? "package" : "pack";
}

/** Shows only the fields that count for this kind of file. */
export function showFields(kind: Kind): void {
  for (const fields of document.querySelectorAll<HTMLFieldSetElement>("fieldset[data-kind]")) {
    fields.hidden = fields.disabled = fields.dataset.kind !== kind;
  }
}

/** Chooses the kind that the picked file looks like. */
export async function followFile(): Promise<void> {
  const file = input("pack").files?.[0];
  const kind = file === undefined ? null : await kindOf(file);
  if (kind !== null && file === input("pack").files?.[0]) input(`is-${kind}`).click();
}
