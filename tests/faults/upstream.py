"""An MCP server on stdio that starts quickly, and notes each call's id in the file `seen` before it acts.

Its one tool answers after `seconds`, or once the file `gate` exists. With `--stubborn` it starts a child, and neither
ends by itself or at SIGTERM.
"""

import fcntl
import json
import os
import signal
import sys
import threading
import time

RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "work", "inputSchema": {"type": "object"}}]},
}
output = threading.Lock()


def send(request, **reply):
    with output:
        os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode() + b"\n")


def work(request, id, seconds=0, gate=None):
    time.sleep(seconds)
    while gate and not os.path.exists(gate):
        time.sleep(0.02)
    send(request, result={"content": [{"type": "text", "text": id}]})


def serve():
    seen = os.open("seen", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    # The lock tells a test when the last note has been made.
    fcntl.flock(seen, fcntl.LOCK_SH)
    for line in sys.stdin:
        request = json.loads(line)
        method = request.get("method")
        if method == "tools/call":
            arguments = request["params"]["arguments"]
            os.write(seen, f"{arguments['id']}\n".encode())
            threading.Thread(target=work, args=[request], kwargs=arguments, daemon=True).start()
        elif method in RESULTS:
            send(request, result=RESULTS[method])
        elif "id" in request:
            send(request, error={"code": -32601, "message": "Method not found"})


if "--stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.fork():
        serve()
    time.sleep(600)
else:
    serve()
