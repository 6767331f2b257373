import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { buildSync } from "esbuild";

const page = "src/verify/page";
const consolePages = "../console/web";

function bundle(file) {
  const options = { entryPoints: [file], bundle: true, write: false, format: "iife", target: "es2023", legalComments: "eof" };
  return buildSync(options).outputFiles[0].text;
}

function hashSource(text) {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

function buildPage() {
  const script = bundle(`${page}/main.ts`);
  const style = bundle(`${page}/page.css`);
  const policy = `default-src 'none'; script-src ${hashSource(script)}; style-src ${hashSource(style)}; base-uri 'none'; form-action 'none'`;
  const parts = { script, style, policy };
  return readFileSync(`${page}/page.html`, "utf8").replace(/\{\{(\w+)\}\}/g, (_, name) => parts[name]);
}

/** The node's build embeds this copy, and starts again whenever its time changes. */
function copyToConsole(html) {
  const copy = `${consolePages}/verify.html`;
  const isCurrent = existsSync(copy) && readFileSync(copy, "utf8") === html;
  if (existsSync(consolePages) && !isCurrent) writeFileSync(copy, html);
}

rmSync("dist", { recursive: true, force: true });
execFileSync(process.execPath, [createRequire(import.meta.url).resolve("typescript/bin/tsc")], { stdio: "inherit" });
rmSync("dist/verify/page", { recursive: true });
chmodSync("dist/verify/command/main.js", 0o755);
const html = buildPage();
writeFileSync("dist/verify.html", html);
copyToConsole(html);
