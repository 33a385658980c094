"""A Messages API that plays scripted tool calls and records what reached the model."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def tool(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def bash(command):
    return tool("Bash", command=command)


def say(text):
    return {"type": "text", "text": text}


def refuse():
    return {"type": "error", "error": {"type": "invalid_request_error", "message": "refused"}}


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


class Request:
    def __init__(self, body):
        self.messages = body["messages"]
        self.tools = [tool["name"] for tool in body.get("tools", [])]
        self.text = "\n".join(strings(self.messages))
        self.system = "\n".join(strings(body.get("system")))

    @property
    def results(self):
        """The results of the conversation's tool calls, as (failed, text)."""
        return [
            (block.get("is_error", False), "\n".join(strings(block["content"])))
            for message in self.messages
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"
        ]


class Script:
    """The model's answers in one conversation. A step may be a function that gives one."""

    def __init__(self, steps):
        self.prompt = f"task-{uuid.uuid4().hex}"
        self.steps = list(steps)
        self.requests = []

    def answer(self, request):
        step = self.steps.pop(0) if self.steps else say("Done.")
        block = step() if callable(step) else step
        self.requests.append(request)
        return block


class MockApi(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(None, Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.scripts = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps):
        """Answer with these steps wherever the script's `prompt` is the user's latest."""
        self.scripts.append(Script(steps))
        return self.scripts[-1]

    def answer(self, request):
        said = "\n".join(strings([m for m in request.messages if m["role"] == "user"]))
        script = max(self.scripts, key=lambda script: said.rfind(script.prompt), default=None)
        # Requests without tools are the client's own, such as for a title.
        if script and script.prompt in said and request.tools:
            return script.answer(request)
        return say("Done.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.split("?")[0] != "/v1/messages":
            return self.send_error(404)
        block = self.server.answer(Request(body))
        if block["type"] == "error":
            self.send_response(400)
            self.end_headers()
            self.wfile.write(json.dumps(block).encode())
            return None
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, data in stream(block, body["model"]):
            self.wfile.write(
                f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n".encode()
            )
        return None

    def log_message(self, *_):
        pass


def stream(block, model):
    unique = uuid.uuid4().hex
    usage = {"input_tokens": 10, "output_tokens": 10}
    if block["type"] == "text":
        start, delta, reason = say(""), {"type": "text_delta", "text": block["text"]}, "end_turn"
    else:
        start, reason = block | {"id": f"toolu_{unique}", "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    message = {"id": f"msg_{unique}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": message | {"content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": start}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}
