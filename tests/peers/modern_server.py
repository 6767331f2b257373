"""An MCP server of 2026-07-28 over HTTP, with what older clients do not know. It prints its port.

`numbers` has an array as its output. `regional` gives back its parameter headers. `long` is a task, whose
server fails twice when asked about it. Each request is appended to the file of the one argument.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MARKED = {"region": {"type": "string", "x-mcp-header": "Region"}, "count": {"type": "integer", "x-mcp-header": "Count"}}
NUMBERS = {"type": "array", "items": {"$ref": "#/$defs/number"}, "$defs": {"number": {"type": "integer"}}}
TOOLS = [
    {"name": "numbers", "inputSchema": {"type": "object"}, "outputSchema": NUMBERS},
    {"name": "regional", "inputSchema": {"type": "object", "properties": MARKED}},
    {"name": "long", "inputSchema": {"type": "object"}},
]
failures = [(200, -32603), (503, -32000)]


def text(words):
    return {"content": [{"type": "text", "text": words}]}


class Handler(BaseHTTPRequestHandler):
    def call(self, name):
        if name == "numbers":
            return {"content": [], "structuredContent": [1, 2]}
        if name == "long":
            return {"resultType": "task", "taskId": "t", "status": "working", "pollIntervalMs": 100}
        return text(f"{self.headers['Mcp-Param-Region']} {self.headers['Mcp-Param-Count']}")

    def outcome(self, method, params):
        if method == "tasks/get" and failures:
            status, code = failures.pop()
            return status, {"error": {"code": code, "message": "Not now"}}
        results = {
            "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
            "tools/list": {"tools": TOOLS},
            "tasks/get": {"taskId": "t", "status": "completed", "result": text("done")},
        }
        return 200, {"result": self.call(params["name"]) if method == "tools/call" else results.get(method, {})}

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with open(sys.argv[1], "a") as seen:
            seen.write(body + "\n")
        request = json.loads(body)
        status, outcome = self.outcome(request["method"], request["params"])
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
