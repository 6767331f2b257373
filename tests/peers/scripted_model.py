"""A model that calls the tool whose name ends in `read_text_file`, and then repeats the result. It prints its port.

It streams Anthropic's Messages API and OpenAI's Responses API. The one argument is the path that it asks the tool for.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ARGUMENTS = json.dumps({"path": sys.argv[1]})


def wanted(tools):
    """The tool's name, with its namespace if it is in one."""
    for tool in tools:
        if tool.get("name", "").endswith("read_text_file"):
            return {"name": tool["name"]}
        if inner := wanted(tool.get("tools", [])):
            return {**inner, "namespace": tool["name"]}
    return None


def messages(request):
    blocks = [block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]]
    results = [block for block in blocks if block["type"] == "tool_result"]
    tool = wanted(request.get("tools", []))
    if tool and not results:
        block = {"type": "tool_use", "id": "toolu_1", "input": {}, **tool}
        delta, reason = {"type": "input_json_delta", "partial_json": ARGUMENTS}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, reason = {"type": "text_delta", "text": json.dumps(results)}, "end_turn"
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


def responses(request):
    results = [item for item in request["input"] if item.get("type") == "function_call_output"]
    tool = wanted(request.get("tools", []))
    if tool and not results:
        item = {"type": "function_call", "call_id": "call_1", "arguments": ARGUMENTS, **tool}
    else:
        content = [{"type": "output_text", "text": json.dumps(results)}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    yield {"type": "response.created", "response": {"id": "resp_1"}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": "resp_1", "output": [item], "usage": usage}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in responses(request) if "input" in request else messages(request):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
