"""An A2A 1.0 agent that answers a message with the results in its metadata's `script`. It prints its port.

In a stream, a file's name in the script makes it wait until that file exists. GetTask gives the JSON in
FILE.task, and each request is appended to FILE, the first argument. A step with `code` is an error.
The card is at any path, or only at that of a second argument, to which /moved leads.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def begin(self, media_type):
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.end_headers()

    def do_GET(self):
        if len(sys.argv) > 2 and self.path != sys.argv[2]:
            self.send_response(301 if self.path.startswith("/moved") else 404)
            self.send_header("Location", sys.argv[2])
            self.end_headers()
            return
        self.begin("application/json")
        interface = {"url": "http://0.0.0.0:1/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        self.wfile.write(json.dumps({"name": "faulty", "supportedInterfaces": [interface]}).encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with open(sys.argv[1], "a") as seen:
            seen.write(f"{body} {self.headers['Authorization']}\n")
        request, task = json.loads(body), Path(f"{sys.argv[1]}.task")
        script = request["params"].get("metadata", {}).get("script")
        self.begin("text/event-stream")
        for step in script or [json.loads(task.read_text()) if task.exists() else None]:
            while isinstance(step, str) and not Path(step).exists():
                time.sleep(0.02)
            if not isinstance(step, str):
                outcome = step or {"code": -32001, "message": "Task not found"}
                reply = {"error" if "code" in outcome else "result": outcome}
                self.wfile.write(f"data: {json.dumps({'jsonrpc': '2.0', 'id': request['id'], **reply})}\n\n".encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
