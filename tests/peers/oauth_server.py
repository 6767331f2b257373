"""A server of the official Python SDK with its OAuth routes. It grants every login at once, and prints its port.

A refresh token serves once. The tool `expire` ends the access tokens, and with `everything` the refresh tokens too.
With an argument, the resource names no scope, and the authorization server lists several.
"""

import secrets
import socket
import sys
import time

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

clients, codes, access, refresh = {}, {}, {}, {}


def issue(client, scopes):
    token, renewal = f"access-{secrets.token_hex()}", f"refresh-{secrets.token_hex()}"
    access[token] = AccessToken(token=token, client_id=client.client_id, scopes=scopes)
    refresh[renewal] = RefreshToken(token=renewal, client_id=client.client_id, scopes=scopes)
    return OAuthToken(access_token=token, refresh_token=renewal, expires_in=3600, scope=" ".join(scopes))


class Provider:
    async def get_client(self, client_id):
        return clients.get(client_id)

    async def register_client(self, client):
        clients[client.client_id] = client

    async def authorize(self, client, params):
        code, given = secrets.token_hex(), params.model_dump(exclude={"state"})
        codes[code] = AuthorizationCode(code=code, expires_at=time.time() + 60, client_id=client.client_id, **given)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, _, code):
        return codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return issue(client, code.scopes or [])

    async def load_refresh_token(self, _, token):
        return refresh.pop(token, None)

    async def exchange_refresh_token(self, client, _, scopes):
        return issue(client, scopes)

    async def load_access_token(self, token):
        return access.get(token)


listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
needed, offered = (None, ["read", "admin", "delete_repo"]) if sys.argv[1:] else (["use"], ["use"])
settings = AuthSettings(
    issuer_url=f"http://127.0.0.1:{port}",
    resource_server_url=f"http://127.0.0.1:{port}/mcp",
    required_scopes=needed,
    validate_token_resource=False,
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=offered, default_scopes=needed),
)
server = MCPServer("guarded", log_level="CRITICAL", auth=settings, auth_server_provider=Provider())


@server.tool()
def expire(everything: bool = False) -> str:
    access.clear()
    if everything:
        refresh.clear()
    return "expired"


@server.tool()
def account() -> str:
    """Each login has registered a client of its own."""
    return get_access_token().client_id


print(port, flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
