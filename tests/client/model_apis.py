"""The dialects of model APIs: how each one's requests are read, and its answers written.

A request has `text` (its whole conversation), `said` (the user's part of that), `system`, `tools`
(their names) and `results`. Its `events` stream one block, as `mock_api.tool` or `say` makes it.
"""

import json
import uuid


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def joined(value):
    return "\n".join(strings(value))


class Request:
    def __init__(self, body, messages, system, tools):
        self.body, self.messages, self.tools = body, messages, tools
        self.text, self.system = joined(messages), joined(system)
        self.said = joined([message for message in messages if message.get("role") == "user"])


class Messages(Request):
    """Anthropic's Messages API."""

    def __init__(self, body):
        tools = [tool["name"] for tool in body.get("tools", [])]
        super().__init__(body, body["messages"], body.get("system"), tools)

    @property
    def results(self):
        """The results of the conversation's tool calls, as (failed, text)."""
        return [
            (block.get("is_error", False), joined(block["content"]))
            for message in self.messages
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"
        ]

    def events(self, block):
        unique = uuid.uuid4().hex
        usage = {"input_tokens": 10, "output_tokens": 10}
        if block["type"] == "text":
            start, reason = block | {"text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            start, reason = block | {"id": f"toolu_{unique}", "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        message = {"id": f"msg_{unique}", "type": "message", "role": "assistant"}
        message |= {"model": self.body["model"], "content": [], "usage": usage}
        yield {"type": "message_start", "message": message}
        yield {"type": "content_block_start", "index": 0, "content_block": start}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Responses(Request):
    """OpenAI's Responses API."""

    def __init__(self, body):
        tools = [tool.get("name", tool["type"]) for tool in body.get("tools", [])]
        super().__init__(body, body["input"], body.get("instructions"), tools)

    @property
    def results(self):
        """As in `Messages`, but this API does not say whether a call failed."""
        return [(None, joined(item["output"])) for item in self.messages if "output" in item]

    def events(self, block):
        id = uuid.uuid4().hex
        if block["type"] == "text":
            item = {"type": "message", "role": "assistant"}
            item["content"] = [{"type": "output_text", "text": block["text"]}]
        else:
            namespace, _, name = block["name"].rpartition(".")
            item = {"type": "function_call", "name": name, "call_id": id}
            item["arguments"] = json.dumps(block["input"])
            if namespace:
                item["namespace"] = namespace
        yield {"type": "response.created", "response": {"id": id}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": id}}


class GenerateContent(Request):
    """Google's Gemini API."""

    def __init__(self, body):
        groups = [tool.get("functionDeclarations", []) for tool in body.get("tools", [])]
        tools = [function["name"] for group in groups for function in group]
        super().__init__(body, body["contents"], body.get("systemInstruction"), tools)

    @property
    def results(self):
        parts = [part for message in self.messages for part in message["parts"]]
        answers = [
            part["functionResponse"]["response"] for part in parts if "functionResponse" in part
        ]
        return [("error" in answer, joined(answer)) for answer in answers]

    def events(self, block):
        if block["type"] == "text":
            part = {"text": block["text"]}
        else:
            part = {"functionCall": {"name": block["name"], "args": block["input"]}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": {"totalTokenCount": 20}}


DIALECTS = {
    "/v1/messages": Messages,
    "/v1/responses": Responses,
    ":streamGenerateContent": GenerateContent,
    ":generateContent": GenerateContent,
}


def request_for(url, body):
    """Read a request in the dialect that its path names. Give None for any other path."""
    path = url.partition("?")[0]
    dialect = next((DIALECTS[end] for end in DIALECTS if path.endswith(end)), None)
    return dialect and dialect(json.loads(body))
