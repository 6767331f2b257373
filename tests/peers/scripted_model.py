"""A model that asks for one tool, and then repeats the result. It prints its port.

It speaks chat completions, Responses, embeddings and Messages, and Gemini's streams. Its argument is a JSON file with the end
of the tool's name and the arguments, as `{tool, arguments}`. It notes each request in `model-seen` beside that file.

The model's id picks a fault: a status such as `429`, `broken`, `stalled`, `unpaid`, which fails a stream of
Responses, or `pausing`, which waits for a file named `go`.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SCRIPT = Path(sys.argv[1])


def wanted(tools):
    """The tool's name and arguments, with its namespace if it is in one."""
    script = json.loads(SCRIPT.read_text())
    for tool in tools:
        name = tool.get("function", tool).get("name", "")
        if name.endswith(script["tool"]):
            return {"name": name, "arguments": json.dumps(script["arguments"])}
        if inner := wanted(tool.get("tools", [])):
            return {**inner, "namespace": name}
    return None


def chat(request):
    results = [turn["content"] for turn in request["messages"] if turn["role"] == "tool"]
    tool = None if results else wanted(request.get("tools", []))
    head = {"id": "chat_1", "model": request["model"], "created": 1}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    reason = "tool_calls" if tool else "stop"
    call = {"index": 0, "id": "call_1", "type": "function", "function": tool}
    message = {"role": "assistant", **({"tool_calls": [call]} if tool else {"content": json.dumps(results)})}
    deltas = [message]
    if tool:
        pieces = [{"name": tool["name"], "arguments": tool["arguments"][:3]}, {"arguments": tool["arguments"][3:]}]
        deltas = [{**message, "tool_calls": [{**call, "function": pieces[0]}]}]
        deltas.append({"tool_calls": [{"index": 0, "function": pieces[1]}]})
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": reason}]
    events = [{**head, "object": "chat.completion.chunk", "choices": [{"index": 0, **choice}]} for choice in choices]
    if request.get("stream_options", {}).get("include_usage"):
        events.append({**events[0], "choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def messages(request):
    blocks = [block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]]
    results = [block for block in blocks if block["type"] == "tool_result"]
    if tool := None if results else wanted(request.get("tools", [])):
        start = {"type": "tool_use", "id": "toolu_1", "name": tool["name"], "input": {}}
        block = {**start, "input": json.loads(tool["arguments"])}
        delta, reason = {"type": "input_json_delta", "partial_json": tool["arguments"]}, "tool_use"
    else:
        start, block = {"type": "text", "text": ""}, {"type": "text", "text": json.dumps(results)}
        delta, reason = {"type": "text_delta", "text": block["text"]}, "end_turn"
    usage = {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 1}
    message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant", "model": request["model"]}
    events = [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "ping"},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    return {**message, "content": [block], "stop_reason": reason, "usage": {**usage, "output_tokens": 5}}, events


def responses(request):
    results = [item for item in request["input"] if item.get("type") == "function_call_output"]
    if tool := None if results else wanted(request.get("tools", [])):
        item = {"type": "function_call", "call_id": "call_1", **tool}
    else:
        content = [{"type": "output_text", "text": json.dumps(results), "annotations": []}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    response = {"id": "resp_1", "object": "response", "status": "completed", "output": [item], "usage": usage}
    return response, [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


def embeddings(_):
    return {"object": "list", "data": [{"index": 0, "embedding": [0.5]}], "usage": {"prompt_tokens": 10}}, []


def gemini(request):
    results = [part for turn in request["contents"] for part in turn["parts"] if "functionResponse" in part]
    declared = [tool for group in request.get("tools", []) for tool in group.get("functionDeclarations", [])]
    tool = None if results else wanted(declared)
    part = {"functionCall": {"name": tool["name"], "args": json.loads(tool["arguments"])}} if tool else None
    content = {"role": "model", "parts": [part or {"text": json.dumps(results)}]}
    reply = {"candidates": [{"content": content, "finishReason": "STOP"}]}
    return reply, [reply]


ROUTES = {"completions": chat, "messages": messages, "responses": responses, "embeddings": embeddings}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"object": "list", "data": [{"id": "scripted"}]})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        with SCRIPT.with_name("model-seen").open("a") as seen:
            seen.write(json.dumps({"path": self.path, "headers": headers, "body": body}) + "\n")
        request = json.loads(body)
        model = request.get("model", "")
        if model.isdigit():
            return self.answer(int(model), {"error": {"message": f"no luck with {headers.get('authorization')}"}})
        whole, events = ROUTES.get(self.path.split("?")[0].rsplit("/")[-1], gemini)(request)
        if request.get("stream") or "stream" in self.path:
            return self.stream(model, events)
        return self.answer(200, whole)

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "7")
        self.send_header("OpenAI-Organization", "the-operators")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def stream(self, model, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if model == "unpaid":
            failed = {"type": "response.failed", "response": {"status": "failed"}}
            events = [{"type": "error", "error": {"code": "insufficient_quota"}}, failed]
        for event in events[:-1]:
            self.send_event(event)
        while model == "stalled" or (model == "pausing" and not SCRIPT.with_name("go").exists()):
            self.wfile.write(b": thinking\r\n\r\n")
            time.sleep(0.05)
        if model != "broken":
            self.send_event(events[-1])

    def send_event(self, event):
        name = f"event: {event['type']}\r\n" if "type" in event else ""
        data = event if isinstance(event, str) else json.dumps(event)
        self.wfile.write(f"{name}data: {data}\r\n\r\n".encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *_: None
print(server.server_port, flush=True)
server.serve_forever()
