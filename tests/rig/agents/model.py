"""A scripted model on loopback. It speaks OpenAI Responses, OpenAI Chat Completions and Gemini."""

from __future__ import annotations

import json
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A tool call in one client's own terms. Text arguments are for a free-form tool."""

    name: str
    arguments: Json | str
    namespace: str | None = None


@dataclass(frozen=True)
class Shown:
    """One thing the model was shown: a call's result if `call_id` is set, otherwise other text."""

    text: str
    call_id: str | None = None


# The model's text, or its calls by their ids.
Turn = str | dict[str, Call]


def new_id() -> str:
    return f"id_{uuid.uuid4().hex[:12]}"


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", json.dumps(part)) for part in content)
    return content if isinstance(content, str) else json.dumps(content)


def sse(*events: Json) -> str:
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


class Responses:
    def tools(self, request: Json) -> list[str]:
        offered = list(request.get("tools") or [])
        for item in request["input"]:
            offered += item.get("tools", [])
        names = []
        for tool in offered:
            name = tool.get("name", tool["type"])
            names += [f"{name}.{inner['name']}" for inner in tool["tools"]] if "tools" in tool else [name]
        return names

    def shown(self, request: Json) -> Iterator[Shown]:
        for item in request["input"]:
            if "output" in item:
                yield Shown(text_of(item["output"]), item["call_id"])
            elif item.get("role") in ("user", "developer") and "content" in item:
                yield Shown(text_of(item["content"]))

    def item(self, call_id: str, call: Call) -> Json:
        item: Json = {"call_id": call_id, "name": call.name} | ({"namespace": call.namespace} if call.namespace else {})
        if isinstance(call.arguments, str):
            return item | {"type": "custom_tool_call", "input": call.arguments}
        return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}

    def reply(self, turn: Turn) -> str:
        items: list[Json]
        if isinstance(turn, str):
            items = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn}]}]
        else:
            items = [self.item(call_id, call) for call_id, call in turn.items()]
        response = {"id": new_id(), "usage": {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}}
        return sse(
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "output_index": at, "item": item} for at, item in enumerate(items)),
            {"type": "response.completed", "response": {**response, "output": items}},
        )


class Chat:
    def tools(self, request: Json) -> list[str]:
        return [tool[tool["type"]]["name"] for tool in request.get("tools") or []]

    def shown(self, request: Json) -> Iterator[Shown]:
        for message in request["messages"][1:]:  # the first is the system prompt
            if message["role"] != "assistant":
                yield Shown(text_of(message["content"]), message.get("tool_call_id"))

    def call(self, call: Call) -> Json:
        if isinstance(call.arguments, str):
            return {"type": "custom", "custom": {"name": call.name, "input": call.arguments}}
        return {"type": "function", "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}

    def reply(self, turn: Turn) -> str:
        delta: Json
        if isinstance(turn, str):
            delta, finish = {"content": turn}, "stop"
        else:
            calls = [{"index": at, "id": call_id} | self.call(turn[call_id]) for at, call_id in enumerate(turn)]
            delta, finish = {"tool_calls": calls}, "tool_calls"
        chunk = {"id": new_id(), "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}
        body = sse(
            {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]},
            {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        )
        return body + "data: [DONE]\n\n"


class Gemini:
    def tools(self, request: Json) -> list[str]:
        return [tool["name"] for group in request.get("tools") or [] for tool in group.get("functionDeclarations", [])]

    def shown(self, request: Json) -> Iterator[Shown]:
        for content in request["contents"]:
            for part in content["parts"] if content["role"] == "user" else []:
                if answer := part.get("functionResponse"):
                    response = answer["response"]
                    yield Shown(text_of(response.get("output", response)), answer["id"])
                elif "text" in part:
                    yield Shown(part["text"])

    def reply(self, turn: Turn) -> str:
        parts: list[Json]
        if isinstance(turn, str):
            parts = [{"text": turn}]
        else:
            parts = [
                {"functionCall": {"id": key, "name": call.name, "args": call.arguments}} for key, call in turn.items()
            ]
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return sse({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 9, "totalTokenCount": 10}})


Wire = Responses | Chat | Gemini
WIRES: dict[str, Wire] = {"/responses": Responses(), "/chat/completions": Chat(), ":streamGenerateContent": Gemini()}


class Model(ThreadingHTTPServer):
    """Plays one step per request, whatever the results, and notes what the client sends back."""

    def __init__(self, steps: list[Json], translate: Callable[[Json], Call]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns, self.translate = steps, translate
        self.calls: dict[str, Json] = {}
        self.context: list[str] = []
        self.tools: list[str] = []
        self.requests: list[Json] = []
        self.lock = threading.Lock()

    def answer(self, wire: Wire, request: Json) -> str:
        self.requests.append(request)
        tools = wire.tools(request)
        if not tools:  # a side request, such as a title for the chat
            return wire.reply("OK")
        self.tools = tools
        for shown in wire.shown(request):
            if shown.call_id in self.calls:
                self.calls[shown.call_id]["result"] = shown.text
            elif shown.text not in self.context:
                self.context.append(shown.text)
        turn = self.turns.pop(0) if self.turns else {"say": "Done."}
        if "say" in turn:
            return wire.reply(turn["say"])
        steps = {new_id(): step for step in turn.get("together", [turn])}
        calls = {call_id: self.translate(step) for call_id, step in steps.items()}
        self.calls |= {key: {"step": steps[key], "tool": call.name, "result": None} for key, call in calls.items()}
        return wire.reply(calls)


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        wire = next((wire for ending, wire in WIRES.items() if path.endswith(ending)), None)
        if wire is None:
            self.send_error(404)
            return
        with self.server.lock:
            body = self.server.answer(wire, json.loads(raw)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.send_error(404)

    def log_message(self, format: str, *args: Any) -> None:
        pass
