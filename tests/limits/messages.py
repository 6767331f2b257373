"""The JSON-RPC requests that several modules send."""

UNKNOWN_DOCUMENT = {"document": {"kind": "receipt", "digest": "00" * 32}}
CHECK = {"items": [UNKNOWN_DOCUMENT]}
REPORT = {"kind": "telemetry", "action": "tick", "input_hash": "00" * 32, "output_hash": "00" * 32}
WILD = "/mcp/wild"


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def tool_call(name, arguments=None, **params):
    return request("tools/call", {"name": name, "arguments": arguments or {}, **params})


def letter(**members):
    """An A2A message, which the node's own agent answers."""
    message = {"kind": "message", "role": "user", "messageId": "m", "parts": [{"kind": "data", "data": CHECK}]}
    return request("message/send", {"message": message | members})
