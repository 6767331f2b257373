// The credentials are a token, or JSON: {client_id, client_secret or private_key, dpop?} for OAuth, or {command, args} for stdio.
import { ClientCredentialsProvider, DpopSession, PrivateKeyJwtProvider, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

export async function transport(url, credentials) {
  if (!credentials.startsWith("{")) {
    return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${credentials}` } } });
  }
  const given = JSON.parse(credentials);
  if (given.command) {
    return new StdioClientTransport(given);
  }
  const authProvider = given.private_key
    ? new PrivateKeyJwtProvider({ clientId: given.client_id, privateKey: given.private_key, algorithm: "ES256" })
    : new ClientCredentialsProvider({ clientId: given.client_id, clientSecret: given.client_secret });
  if (given.dpop) {
    const session = await DpopSession.create();
    authProvider.dpop = () => session;
  }
  return new StreamableHTTPClientTransport(new URL(url), { authProvider });
}
