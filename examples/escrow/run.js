// Plays the operator: sets up a chain with private records, and runs each party in a directory of its own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { MachineKey } from "tenzro-sdk";

const stage = mkdtempSync(join(tmpdir(), "tenzro-escrow-"));
process.chdir(stage);

/** @param {string} party @param {...string} args */
function tenzro(party, ...args) {
  return JSON.parse(execFileSync("tenzro", [...args, "--data-dir", party, "--json"], { encoding: "utf8" }));
}

/** @param {string} party @param {...string} args */
function play(party, ...args) {
  const output = execFileSync(process.execPath, [join(import.meta.dirname, `${party}.js`), ...args], { cwd: party, encoding: "utf8" });
  process.stdout.write(output);
  return output;
}

/** @param {string} party */
async function newRoot(party) {
  const key = await MachineKey.generate();
  mkdirSync(join(party, "keys"), { recursive: true, mode: 0o700 });
  writeFileSync(join(party, "keys/root.key"), await key.toFile(), { mode: 0o600 });
  return key.did;
}

const roots = { payer: await newRoot("payer"), worker: await newRoot("worker") };
const server = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");
mkdirSync("files");
writeFileSync("mcp.json", JSON.stringify({ mcpServers: { files: { command: process.execPath, args: [server, join(stage, "files")] } } }));
tenzro("operator", "init", "--listen", "127.0.0.1:0", "--epoch", "500ms", "--mcp-config", "mcp.json");
writeFileSync("operator/node.toml", readFileSync("operator/node.toml", "utf8").replace("roots = []", `roots = ["${roots.worker}"]`));

const running = spawn("tenzro", ["node", "--config", "operator/node.toml", "--data-dir", "operator", "--json"], { stdio: ["ignore", "pipe", "ignore"] });
const ended = once(running, "exit");
try {
  const banner = await createInterface({ input: running.stdout })[Symbol.asyncIterator]().next();
  const { rpc: endpoint, node } = JSON.parse(banner.value);
  process.env.TENZRO_RPC = endpoint;
  for (const [party, root] of Object.entries(roots)) {
    writeFileSync(join(party, "chain.json"), JSON.stringify({ endpoint, node, anchor: tenzro("operator", "genesis", "anchor") }));
    tenzro("operator", "pay", "--to", root, "--amount", party === "payer" ? "60000" : "2000");
  }
  const { agent_did } = tenzro("worker", "agent", "create", "clerk", "--allow", "write_file", "list_directory");

  const escrow = play("payer").trim().split(" ").at(-1) ?? "";
  play("worker", agent_did);
  play("payer", escrow);
  process.stdout.write(`WRITTEN  ${readFileSync("files/report.txt", "utf8")}`);
} finally {
  running.kill();
  await ended;
  rmSync(stage, { recursive: true });
}
