// Holds an OpenRPC document against its own specification, and a node's real exchanges against the document.
// Argument: a file with `document` and `exchanges`.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { validateOpenRPCDocument } from "@open-rpc/schema-utils-js";
import Ajv from "ajv";

const { document, exchanges } = JSON.parse(readFileSync(process.argv[2], "utf8"));
assert.equal(validateOpenRPCDocument(document), true);

const ajv = new Ajv({ strict: false });
function check(what, schema, value) {
  assert.ok(ajv.validate({ ...schema, components: document.components }, value), `${what}: ${ajv.errorsText()}`);
}

for (const [{ method, params }, { result }] of exchanges) {
  const described = document.methods.find(({ name }) => name === method);
  for (const { name, required, schema } of described.params) if (required || (params[name] ?? null) !== null) check(`${method} ${name}`, schema, params[name]);
  check(method, described.result.schema, result);
}
