// The node under the console's test, as its operator, an agent and an auditor reach it.
import { execFileSync } from "node:child_process";

export function nodeAt(rpc, tenzro, verifier) {
  const run = (program, ...words) => execFileSync(program, words, { encoding: "utf8", stdio: "pipe" });
  return {
    origin: rpc.replace("127.0.0.1", "localhost"),

    // The line is split at spaces.
    run: (line) => run(tenzro, ...line.split(" ")).trim(),

    // Throws unless the verifier exits with 0.
    verify: (...words) => run(verifier, ...words),

    // Arguments given as text are sent as they are, since JSON.stringify cannot write a big number.
    async call(token, name, given = {}, approval) {
      const params = { name, arguments: "ARGUMENTS", _meta: { "tenzro/approval": approval } };
      const text = typeof given === "string" ? given : JSON.stringify(given);
      const response = await fetch(`${rpc}/mcp`, {
        method: "POST",
        headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
        body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }).replace('"ARGUMENTS"', () => text),
      });
      const { result, error } = await response.json();
      if (error) throw new Error(error.message);
      return { ran: !result.isError, entry: result._meta["tenzro/entry"], reference: result._meta["tenzro/approval"] };
    },

    async ask(token, path, body) {
      const response = await fetch(rpc + path, {
        method: body ? "POST" : "GET",
        headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
        body: body && JSON.stringify(body),
      });
      return { status: response.status, text: await response.text() };
    },
  };
}
