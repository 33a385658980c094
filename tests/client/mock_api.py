"""A model API that plays scripted tool calls and records what reached the model.

It speaks each dialect in `model_apis`, so that several clients can use it at once.
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.client.model_apis import request_for


def tool(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def bash(command):
    return tool("Bash", command=command)


def say(text):
    return {"type": "text", "text": text}


def refuse():
    return {"type": "error", "error": {"type": "invalid_request_error", "message": "refused"}}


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
        self.seen = []  # every request, also one that is still to be answered
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps):
        """Answer with these steps wherever the script's `prompt` is the user's latest."""
        self.scripts.append(Script(steps))
        return self.scripts[-1]

    def answer(self, request):
        self.seen.append(request)
        said = request.said
        script = max(self.scripts, key=lambda script: said.rfind(script.prompt), default=None)
        # Requests without tools are the client's own, such as for a title.
        if script and script.prompt in said and request.tools:
            return script.answer(request)
        return say("Done.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not (request := request_for(self.path, body)):
            return self.send_error(404)
        block = self.server.answer(request)
        if block["type"] == "error":
            return self.send_json(400, block)
        if self.path.endswith(":generateContent"):  # This one is not streamed.
            return self.send_json(200, next(request.events(block)))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in request.events(block):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def send_json(self, status, value):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
