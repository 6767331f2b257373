// A real OpenID provider, `oidc-provider`, with a few accounts. It prints its origin, and that of an HTTPS server with clients' documents.
// Arguments: the node's redirect URIs. It reads tls.key and tls.pem in the working directory, and writes jwks.json there.
//
// Under /test it does what that provider cannot: it signs any JWT, as a platform or for an ID-JAG, and it injects faults.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { json, text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { decodeJwt, exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import Provider from "oidc-provider";

const account = (email, groups, email_verified = true) => ({ email, email_verified, groups });
const accounts = {
  "u-alice": account("Alice@Example.com", ["support"]),
  "u-bob": account("bob@example.com", []),
  "u-eve": account("eve@example.com", [], false),
  "u-mallory": account("mallory@evil-example.com", ["guests"]),
  "u-vera": account("vera@example.com", ["audit"]),
  "u-adam": account("adam@example.com", ["finance"]),
  "u-olga": account("olga@example.com", ["platform"]),
};
// `id_token` has the members of a /test/sign request, and is applied to each ID token.
const faults = { down: false, delay_ms: 0, id_token: null };
let documentRequests = 0;

const own = await generateKeyPair("RS256", { extractable: true });
const stranger = await generateKeyPair("RS256");
const publicKeys = { keys: [{ ...(await exportJWK(own.publicKey)), kid: "one", alg: "RS256" }] };
writeFileSync("jwks.json", JSON.stringify(publicKeys));

function sign({ claims, header = {}, key }) {
  const now = Math.floor(Date.now() / 1000);
  const payload = { iss: origin, iat: now, exp: now + 3600, jti: crypto.randomUUID(), ...claims };
  if (header.alg === "none") return new UnsecuredJWT(payload).encode();
  const secret = header.alg === "HS256" ? Buffer.from(JSON.stringify(publicKeys.keys[0])) : (key === "stranger" ? stranger : own).privateKey;
  return new SignJWT(payload).setProtectedHeader({ alg: "RS256", kid: "one", ...header }).sign(secret);
}

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

const server = createServer();
const origin = `http://127.0.0.1:${await listening(server)}`;
const provider = new Provider(origin, {
  clients: [{ client_id: "tenzro", client_secret: "s3cret+/~ %", redirect_uris: process.argv.slice(2), grant_types: ["authorization_code", "refresh_token"] }],
  jwks: { keys: [{ ...(await exportJWK(own.privateKey)), kid: "one", alg: "RS256" }] },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  cookies: { keys: ["test"] },
  features: { devInteractions: { enabled: false } },
  rotateRefreshToken: true,
  ttl: Object.fromEntries(["AccessToken", "Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, 7200])),
  findAccount: (_, sub) => (accounts[sub] ? { accountId: sub, claims: () => ({ sub, ...accounts[sub] }) } : undefined),
});
provider.use(async (context, next) => {
  await next();
  if (faults.id_token && context.body?.id_token) {
    context.body.id_token = await sign({ ...faults.id_token, claims: { ...decodeJwt(context.body.id_token), ...faults.id_token.claims } });
  }
});

async function interact(request, response) {
  const { params, session } = await provider.interactionDetails(request, response);
  const accountId = session?.accountId ?? new URLSearchParams(await text(request)).get("login");
  if (!accountId) {
    response.setHeader("content-type", "text/html");
    return response.end('<form method="post"><label>Account <input name="login"></label><button>Sign in</button></form>');
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const controls = {
  sign,
  faults: (given) => void Object.assign(faults, given),
  accounts: (given) => void Object.assign(accounts, given),
  document_requests: () => documentRequests,
};
const serveProvider = provider.callback();
server.on("request", async (request, response) => {
  const [, section, name] = request.url.split("/");
  if (section === "test") return response.end(JSON.stringify((await controls[name](await json(request))) ?? null));
  await setTimeout(faults.delay_ms);
  if (faults.down) return response.writeHead(503).end();
  return section === "interaction" ? interact(request, response) : serveProvider(request, response);
});

const documents = createSecureServer({ key: readFileSync("tls.key"), cert: readFileSync("tls.pem") }, (request, response) => {
  const client = { client_id: documentsOrigin + request.url, client_name: "Documented", redirect_uris: ["http://127.0.0.1/callback"] };
  if (request.url === "/moved.json") return response.writeHead(302, { location: "/public.json" }).end();
  const served = {
    "/public.json": client,
    "/keyed.json": { ...client, token_endpoint_auth_method: "private_key_jwt", jwks_uri: `${documentsOrigin}/jwks.json` },
    "/jwks.json": publicKeys,
    "/impostor.json": { ...client, client_id: `${documentsOrigin}/public.json` },
    "/large.json": { ...client, padding: "x".repeat(1 << 16) },
  };
  response.end(JSON.stringify(served[request.url]));
});
documents.on("connection", () => documentRequests++);
const documentsOrigin = `https://localhost:${await listening(documents)}`;
console.log(origin, documentsOrigin);
