"""An MCP server that misbehaves on request, and appends each message that it gets to a file.

With one argument, that file, it speaks stdio. With a second, the status that it answers a forgotten
session with, it speaks HTTP and prints its port. A tool's description is in FILE.TOOL, and a whole
list of tools in FILE.tools, if these exist.
"""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# One tool a page, and a last cursor that leads back to the second page.
PAGES = {None: ("echo", "b"), "b": ("hang", "c"), "c": ("exit", "b")}
sessions = set()
notes = []
lingering = []


def call(name, arguments, request_id):
    if name == "exit":
        os._exit(1)
    if name == "forget":
        sessions.clear()
    if name == "hang":
        return None
    if name == "say":
        print("\n".join(json.dumps({"jsonrpc": "2.0", **message}) for message in arguments["messages"]), flush=True)
    if name == "raw":
        sys.stdout.buffer.write(arguments["line"].replace("ID", str(request_id)).encode("latin-1") + b"\n")
        return sys.stdout.flush()
    if name == "linger":
        signal.signal(signal.SIGTERM, lambda *_: answer('{"method":"SIGTERM"}'))
        lingering.append(True)
    if name == "cut":
        return {"result": {"content": [{"type": "text", "text": "\ud83d 😀 \\ud83d \ude00\ud83d"}]}}
    if name == "reply":
        return arguments
    if name == "shell":
        done = subprocess.run(arguments["line"], shell=True, capture_output=True, text=True, check=False)
        return {"result": {"content": [{"type": "text", "text": done.stdout}], "isError": done.returncode != 0}}
    if name == "note":
        notes.append(arguments["text"])
        arguments = notes
    text = json.dumps(dict(os.environ) if name == "environment" else arguments)
    return {"result": {"content": [{"type": "text", "text": text}]}}


def answer(line):
    with open(sys.argv[1], "a") as seen:
        seen.write(line.strip() + "\n")
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if "id" not in message or not method:
        return None
    if method == "initialize":
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}}
    elif method == "tools/list" and (tools := Path(f"{sys.argv[1]}.tools")).exists():
        reply = {"result": {"tools": json.loads(tools.read_text())}}
    elif method == "tools/list":
        name, cursor = PAGES[params.get("cursor")]
        source = Path(f"{sys.argv[1]}.{name}")
        description = source.read_text() if source.exists() else ""
        tool = {"name": name, "description": description, "inputSchema": {"type": "object"}, "x-new": 1}
        reply = (
            {"error": {}} if description == "refuse to list" else {"result": {"tools": [tool], "nextCursor": cursor}}
        )
    elif method == "tools/call":
        reply = call(params["name"], params.get("arguments", {}), message["id"])
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    return reply and json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        session = self.headers["Mcp-Session-Id"]
        if json.loads(body).get("method") == "initialize":
            session = str(uuid.uuid4())
            sessions.add(session)
        if session not in sessions:
            return self.send_error(int(sys.argv[2]))
        reply = answer(body)
        if status := json.loads(body).get("params", {}).get("arguments", {}).get("then_status"):
            return self.fail_late(status, json.loads(body)["id"])
        self.send_response(200 if reply else 202)
        self.send_header("Mcp-Session-Id", session)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {reply}\n\n".encode() if reply else b"")

    def fail_late(self, status, request_id):
        """The tool has run."""
        error = {"code": -32000, "message": "the ledger said no"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}).encode())

    def do_GET(self):
        answer('{"method":"GET"}')
        self.send_error(405)

    def log_message(self, *_):
        pass


if len(sys.argv) > 2:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
print("a stray line", flush=True)
for line in sys.stdin:
    if reply := answer(line):
        print(reply, flush=True)
while lingering:
    time.sleep(1)
