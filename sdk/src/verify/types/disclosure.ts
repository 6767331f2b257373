import { list, optional, struct } from "../encoding/composites.js";
import { digest, string, u32, u64 } from "../encoding/scalars.js";
import { byPart, Salt } from "./parts.js";

const Shown = struct({ salt: optional(Salt), digest, text: optional(string) });

export const Disclosure = struct({
  format: string,
  version: u32,
  calls: list(struct({ session: digest, seq: u64, hash: digest, parts: byPart(Shown) })),
});
