"""An MCP server on stdio that goes to whatever extreme a call asks for.

The file `listing.json`, if there is one, says how many tools it lists, in how many pages, and how long their
descriptions are; or, as null, that it does not answer.
"""

import json
import os
import sys
from pathlib import Path

TOOLS = ["ok", "hang", "large", "deep", "notify"]
CAPABILITIES = {"tools": {}, "resources": {"subscribe": True}, "prompts": {}, "completions": {}, "logging": {}}
RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": CAPABILITIES},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
    "resources/read": {"contents": []},
    "resources/subscribe": {},
    "resources/unsubscribe": {},
    "prompts/list": {"prompts": [{"name": "quick"}, {"name": "hang"}]},
    "logging/setLevel": {},
}


def write(text):
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


def reply(request, result):
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})


def progress(request, message):
    params = {"progressToken": request["params"]["_meta"]["progressToken"], "progress": 1, "message": message}
    write(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}))


def call(request):
    name, arguments = request["params"]["name"], request["params"].get("arguments", {})
    text = reply(request, {"content": [{"type": "text", "text": "@"}]})
    if name == "hang":
        if "progressToken" in request["params"].get("_meta", {}):
            progress(request, "working")
        with open("hanging", "a") as hanging:
            hanging.write(".")
        return
    if name == "large":
        text = text.replace("@", "x" * (arguments["bytes"] - len(text) + 1))
    elif name == "deep":
        lists = arguments["levels"] - 1
        text = reply(request, {"content": [], "deep": "@"}).replace('"@"', "[" * lists + "]" * lists)
    elif name == "notify":
        for _ in range(arguments["count"]):
            progress(request, "x" * arguments["bytes"])
        Path("notified").touch()
    write(text)


def list_tools(request):
    shape = json.loads(Path("listing.json").read_text()) if os.path.exists("listing.json") else {}
    if shape is None:
        return
    page = int(request.get("params", {}).get("cursor", 0))
    names = [f"tool_{page}_{number}" for number in range(shape["tools"] // shape["pages"])] if shape else TOOLS
    description = "x" * shape.get("description", 0)
    tools = [{"name": name, "description": description, "inputSchema": {"type": "object"}} for name in names]
    more = {"nextCursor": str(page + 1)} if page + 1 < shape.get("pages", 1) else {}
    write(reply(request, {"tools": tools, **more}))


def complete(request):
    if request["params"]["ref"]["name"] != "hang":
        write(reply(request, {"completion": {"values": ["done"]}}))


HANDLERS = {"tools/call": call, "tools/list": list_tools, "completion/complete": complete}

for line in sys.stdin:
    request = json.loads(line)
    method = request.get("method")
    if method in HANDLERS:
        HANDLERS[method](request)
    elif method in RESULTS:
        write(reply(request, RESULTS[method]))
    elif method and "id" in request:
        write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "Not found"}}))
