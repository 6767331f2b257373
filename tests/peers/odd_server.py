"""MCP servers with the manners that real ones have. The first part of the path names the oddity. It prints its port.

Each has the tool `echo`. GET /runs/ODDITY tells how often that has run, and GET /restart/ODDITY ends its sessions.
"""

import gzip
import json
import queue
import time
import uuid
import zlib
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOL = {"name": "echo", "inputSchema": {"type": "object"}}
INTRODUCTION = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {"listChanged": True}},
    "serverInfo": {"name": "odd", "version": "1"},
}
# How each frames the reply in an event stream.
FRAMES = {
    "unknown-field": "trace: 1\ndata: {}\nfield without a colon\n\n",
    "comments": ": hello\n\n:\ndata: {}\n\n",
    "carriage-returns": "event: message\rdata: {}\r\r\n",
    "byte-order-mark": "\ufeffdata: {}\n\n",
    "no-space": "data:{}\n\n",
    "repeated-fields": "id: 1\nid: 2\nretry: soon\nevent: other\nevent: message\ndata: {}\n\n",
    "other-events": "event: ping\ndata: not json\n\ndata:\n\nevent: message\ndata: {}\n\n",
}
CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress}
runs = Counter()
sessions = defaultdict(set)
streams = defaultdict(queue.Queue)
has_failed = set()


def result_of(oddity, message):
    method, params = message["method"], message.get("params", {})
    if method == "initialize":
        return INTRODUCTION
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        runs[oddity] += 1
        time.sleep(params["arguments"].get("seconds", 0))
        return {"content": [{"type": "text", "text": params["arguments"].get("text", "")}]}
    return {} if method == "ping" else None


def reply_to(oddity, message):
    result = result_of(oddity, message)
    outcome = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
    request_id = str(message["id"]) if oddity == "id-as-text" else message["id"]
    return json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome}, ensure_ascii=False)


def fails_once(what):
    is_first = what not in has_failed
    has_failed.add(what)
    return is_first


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", media_type="application/json", headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": media_type, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else body.encode())

    def is_turned_away(self, oddity, message):
        is_call = message.get("method") == "tools/call"
        if oddity == "user-agent" and not self.headers["User-Agent"]:
            self.answer(403, "Name your user agent", "text/plain")
        elif oddity == "redirect" and not self.path.endswith("/"):
            self.answer(307, headers={"Location": self.path + "/"})
        elif oddity == "elsewhere":
            self.answer(307, headers={"Location": f"http://localhost:{self.server.server_port}/plain/mcp"})
        elif oddity == "bad-key":
            self.answer(401, json.dumps({"error": f"Invalid API key {self.headers['X-Key']}"}))
        elif oddity == "sticky" and self.headers["Mcp-Session-Id"] and self.headers["Cookie"] != "replica=2":
            self.answer(404, "Another replica has that session", "text/plain")
        elif oddity == "removed" and runs[oddity]:
            self.answer(404, "No such route", "text/plain")
        elif oddity == "scope" and is_call:
            self.answer(403, headers={"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="files:write"'})
        elif oddity == "unavailable" and is_call and not message["params"]["arguments"].get("recovered"):
            self.answer(503, "<html>Try later</html>", "text/html")
        else:
            return False
        return True

    def forget(self, oddity, message):
        status = int(oddity.removeprefix("forgets-")) if oddity.startswith("forgets-") else 404
        error = {"code": -32000, "message": "Unknown session"}
        self.answer(status, json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "error": error}))

    def do_POST(self):
        oddity = self.path.split("/")[1]
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = self.headers["Mcp-Session-Id"] or self.path.partition("?")[2]
        if oddity == "legacy" and not session:
            return self.answer(405)
        if self.is_turned_away(oddity, message):
            return None
        if message.get("method") == "initialize" and not session:
            session = str(uuid.uuid4())
            sessions[oddity].add(session)
        if session not in sessions[oddity] and oddity != "removed":
            return self.forget(oddity, message)
        if "id" not in message or "method" not in message:
            return self.answer(202)
        return self.deliver(oddity, session, message["method"], reply_to(oddity, message))

    def deliver(self, oddity, session, method, reply):
        headers = {} if oddity == "removed" else {"Mcp-Session-Id": session}
        if oddity == "sticky":
            headers["Set-Cookie"] = "replica=2; Path=/; HttpOnly"
        if oddity == "legacy" or (oddity == "reply-elsewhere" and method == "tools/call"):
            streams[session].put(reply)
            self.answer(202, "Accepted", "text/plain")
        elif oddity == "resumed" and method == "tools/call":
            streams["resumed"].put(reply)
            self.answer(200, "id: 1\ndata:\n\n", "text/event-stream", headers)
        elif oddity == "garbled" and method == "tools/call":
            self.answer(200, f"data: {reply[:-1]}, NaN}}\n\n", "text/event-stream", headers)
            time.sleep(3600)
        elif oddity == "split-data":
            lines = "".join(f"data: {line}\n" for line in json.dumps(json.loads(reply), indent=1).splitlines())
            self.answer(200, lines + "\n", "text/event-stream; charset=utf-8", headers)
        elif oddity in FRAMES:
            self.answer(200, FRAMES[oddity].format(reply), "text/event-stream", headers)
        elif oddity in CODINGS:
            self.answer(200, CODINGS[oddity](reply.encode()), headers={**headers, "Content-Encoding": oddity})
        else:
            body = {"latin-1": reply.encode("latin-1"), "batch": f"[{reply}]", "json-mark": f"\ufeff{reply}"}
            self.answer(200, body.get(oddity, reply), headers=headers)

    def do_GET(self):
        _, oddity, rest = self.path.split("/", 2)
        session = self.headers["Mcp-Session-Id"]
        if oddity == "runs":
            self.answer(200, str(runs[rest]))
        elif oddity == "restart":
            for ended in sessions.pop(rest, []):
                streams[ended].put(None)
            self.answer(200, "0")
        elif oddity == "legacy":
            session = str(uuid.uuid4())
            sessions[oddity].add(session)
            self.stream(session, f"event: endpoint\ndata: /legacy/messages?{session}\n\n")
        elif oddity in ("resumed", "announces") and fails_once((session, self.headers["Last-Event-ID"])):
            self.answer(503)
        elif oddity == "resumed" and self.headers["Last-Event-ID"]:
            self.answer(200, f"data: {streams['resumed'].get()}\n\n", "text/event-stream")
        elif oddity == "announces":
            self.stream(session, 'data: {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}\n\n')
        elif oddity == "reply-elsewhere":
            self.stream(session, ": open\n\n")
        else:
            self.answer(405)

    def stream(self, session, first):
        self.answer(200, first, "text/event-stream")
        while reply := streams[session].get():
            self.wfile.write(f"event: message\ndata: {reply}\n\n".encode())

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
