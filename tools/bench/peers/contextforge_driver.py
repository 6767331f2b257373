"""Runs ContextForge in front of one MCP server: `PORT UPSTREAM_URL`, in an empty directory.

It makes the file `ready` once the server's tools are registered.
"""

import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import httpx

SWITCHED_OFF = [
    "COMPRESSION_ENABLED",
    "CORRELATION_ID_ENABLED",
    "CSRF_ENABLED",
    "DB_METRICS_RECORDING_ENABLED",
    "MCP_REQUIRE_AUTH",
    "MCPGATEWAY_A2A_ENABLED",
    "MCPGATEWAY_CATALOG_ENABLED",
    "METRICS_AGGREGATION_ENABLED",
    "METRICS_CLEANUP_ENABLED",
    "METRICS_ROLLUP_ENABLED",
    "PLUGINS_ENABLED",
    "RATE_LIMITING_ENABLED",
    "SECURITY_HEADERS_ENABLED",
    "STRUCTURED_LOGGING_ENABLED",
    "TOKEN_USAGE_LOGGING_ENABLED",
]
SECRETS = [
    "AUTH_ENCRYPTION_SECRET",
    "BASIC_AUTH_PASSWORD",
    "DEFAULT_USER_PASSWORD",
    "JWT_SECRET_KEY",
    "PLATFORM_ADMIN_PASSWORD",
]
SETTINGS = {
    "CACHE_TYPE": "memory",
    "DATABASE_URL": "sqlite:///./gateway.db",
    "LOG_LEVEL": "ERROR",
    # The upstream is on loopback.
    "SSRF_ALLOW_LOCALHOST": "true",
    "USE_STATEFUL_SESSIONS": "true",
    **dict.fromkeys(SWITCHED_OFF, "false"),
    **{name: "Aa1!" + secrets.token_urlsafe(48) for name in SECRETS},
}


def serve(port: str) -> subprocess.Popen[bytes]:
    workers = len(os.sched_getaffinity(0))
    # With --preload the workers start together, so none of them is left without connections.
    options = f"--bind 127.0.0.1:{port} --workers {workers} --preload --keep-alive 600 --timeout 600 --log-level error"
    command = [sys.executable, "-m", "gunicorn", "--worker-class", "uvicorn.workers.UvicornWorker", *options.split()]
    return subprocess.Popen([*command, "mcpgateway.main:app"], env=SETTINGS)


def admin_token() -> str:
    command = [sys.executable, "-m", "mcpgateway.utils.create_jwt_token", "--username", "admin@example.com"]
    return subprocess.check_output([*command, "--exp", "60"], env=SETTINGS, text=True).split()[-1]


def is_up(client: httpx.Client) -> bool:
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False


def main(port: str, upstream: str) -> None:
    server = serve(port)
    headers = {"authorization": f"Bearer {admin_token()}"}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as client:
        while not is_up(client):
            if server.poll() is not None:
                sys.exit("ContextForge has ended")
            time.sleep(0.1)
        gateway = {"name": "echo", "url": upstream, "transport": "STREAMABLEHTTP", "visibility": "public"}
        reply = client.post("/gateways", json=gateway)
    if not reply.is_success:
        server.terminate()
        sys.exit(f"ContextForge did not take the upstream: {reply.text}")
    Path("ready").touch()
    server.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
