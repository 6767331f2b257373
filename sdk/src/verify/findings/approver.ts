import type { Subject } from "../checks/subjects.js";
import { digestOf } from "../encoding/hashes.js";
import { minute } from "../encoding/time.js";
import type { Approval } from "../types/event.js";
import { MachineKey, Passkey } from "../types/keys.js";
import type { Values } from "../types/state.js";

function isApproversKey({ ruling, signature }: Approval, { passkeys, revoked, keys = [] }: Values["root"], height: number): boolean {
  if (revoked !== null && revoked.height <= height) return false;
  if (signature.kind === "machine") {
    const current = keys.findLast(({ added }) => added <= height);
    if (current !== undefined) return MachineKey.write(current.key) === MachineKey.write(signature.content.key);
    return ruling.approver === `did:tenzro:machine:${digestOf("machine-key", MachineKey, signature.content.key)}`;
  }
  const used = signature.content.passkey;
  if (passkeys.length === 0) return ruling.approver === `did:tenzro:human:${digestOf("passkey", Passkey, used)}`;
  return passkeys.some(
    ({ passkey, added, dropped }) => Passkey.write(passkey) === Passkey.write(used) && added <= height && height < (dropped ?? Infinity),
  );
}

/** Whether the approval's key spoke for its approver at the height or the one before. A block well before `time` binds at any height. */
export function hasAuthorityAt(subject: Subject, approval: Approval, height: number, time: number): boolean {
  const root = subject.roots.get(approval.ruling.approver);
  if (root === undefined) return false;
  const endings = [...(root.key_endings ?? []), ...(root.revoked === null ? [] : [root.revoked])];
  const lowest = Math.max(0, ...endings.filter((block) => time > block.time + minute).map((block) => block.height));
  return [height, height - 1].some((each) => isApproversKey(approval, root, Math.max(each, lowest)));
}
