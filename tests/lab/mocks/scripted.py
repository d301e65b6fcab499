"""A model that follows the test's script, through the APIs of Anthropic, OpenAI (two) and Gemini.

A script is a list of steps, ["edit", path, old, new] or ["run", command]. Anthropic's API also has
["write", path, content], and ["call", tool, arguments] for any other tool.
How far it has come is told by the tool results in each request, so the server keeps no state.
With the script [["stall"]], an Anthropic stream stops after its first text, until the client hangs up.
"""

from __future__ import annotations

import json
import os
import re

from .plan import LAST_WORDS, MODEL_KEY
from .store import STORE


def _send(request, events, named=False):
    lines = ((f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n" for event in events)
    request.stream("text/event-stream", map(str.encode, lines))


def _send_whole(request, answer, status=200):
    request.reply(status, json.dumps(answer).encode(), {"Content-Type": "application/json"})


def _next_call(calls, done, asked):
    """A request without tools is a side question, such as for a title."""
    return calls[done] if asked.get("tools") and done < len(calls) else None


# What the agents call their tools, and those tools' arguments in the order of a step's.
TOOLS = {
    "read": [
        ("Read", "file_path"), ("read_file", "file_path"), ("read", "filePath"), ("read", "path"), ("view", "path"),
    ],
    "edit": [
        ("Edit", "file_path", "old_string", "new_string"),
        ("edit", "file_path", "old_string", "new_string"),
        ("edit", "filePath", "oldString", "newString"),
        ("edit", "path", "old_str", "new_str"),
    ],
    "write": [("Write", "file_path", "content")],
    "run": [(name, "command") for name in ("Bash", "bash", "exec", "powershell", "run_shell_command")],
}  # fmt: skip
# As Copilot CLI and Qwen Code tell it to the model, in JSON.
WORKING_FOLDER = re.compile(r'(?:Current working directory|working in the directory): ((?:[^"\\]|\\\\)+)')


def _call(offered, kind, *arguments):
    """The call for one step, with the tool that this agent offers for it. `offered` has each tool's JSON Schema."""
    if kind == "call":
        return arguments
    if kind == "edit" and "edits" in offered.get("edit", {}).get("properties", ()):
        return "edit", {"path": arguments[0], "edits": [{"oldText": arguments[1], "newText": arguments[2]}]}
    for name, *keys in TOOLS[kind]:
        if name in offered and {*keys} <= {*offered[name].get("properties", ())}:
            described = {"description": "A step."} if "description" in offered[name].get("required", ()) else {}
            return name, {**dict(zip(keys, arguments)), **described}
    # A side question may offer other tools, or none. An agent answers a call of an unknown tool with an error.
    return TOOLS[kind][0][0], dict(zip(TOOLS[kind][0][1:], arguments))


def _calls(offered, script, asked):
    """Agents refuse to change a file that they have not read, and some refuse a relative path."""
    calls, folder = [], WORKING_FOLDER.search(json.dumps(asked))
    for kind, *arguments in script:
        if kind in ("edit", "write"):
            if folder and not os.path.isabs(arguments[0]):
                arguments[0] = os.path.join(json.loads(f'"{folder[1]}"'), arguments[0])
            calls.append(_call(offered, "read", arguments[0]))
        calls.append(_call(offered, kind, *arguments))
    return calls


def _stalling(request, events):
    yield from events
    request.rfile.read()


def _anthropic(request, asked, script):
    stalls = script == [["stall"]]
    offered = {tool["name"]: tool.get("input_schema", {}) for tool in asked.get("tools", ())}
    calls = [] if stalls else _calls(offered, script, asked)
    blocks = [
        block for message in asked["messages"] if isinstance(message["content"], list) for block in message["content"]
    ]
    done = sum(block["type"] == "tool_result" for block in blocks)
    if call := _next_call(calls, done, asked):
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{done}",
        "type": "message",
        "role": "assistant",
        "model": asked["model"],
        "content": [],
        "usage": usage,
    }
    if not asked.get("stream"):
        _send_whole(request, {**message, "content": [{"type": "text", "text": LAST_WORDS}], "stop_reason": "end_turn"})
        return
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    _send(request, _stalling(request, events[:3]) if stalls else events, named=True)


def _text_events(item):
    yield {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}}
    yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": LAST_WORDS}


def _responses(request, asked, script):
    def call(kind, *arguments):
        if kind == "run":
            return {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": arguments[0]})}
        patch = "*** Begin Patch\n*** Update File: {}\n@@\n-{}\n+{}\n*** End Patch\n".format(*arguments)
        return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}

    done = sum(item.get("type", "").endswith("_call_output") for item in asked["input"])
    if done < len(script):
        item = {**call(*script[done]), "call_id": f"call_{done}"}
    else:
        content = [{"type": "output_text", "text": LAST_WORDS}]
        item = {"type": "message", "id": f"msg_{done}", "role": "assistant", "content": content}
    response = {"id": f"resp_{done}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    events = [
        {"type": "response.created", "response": response},
        *([] if done < len(script) else _text_events(item)),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]
    _send(request, events, named=True)


def _gemini(request, asked, script):
    calls = [
        {"name": "run_shell_command", "args": {"command": arguments[0]}}
        if kind == "run"
        else {
            "name": "replace",
            "args": {**dict(zip(("file_path", "old_string", "new_string"), arguments)), "instruction": "Edit."},
        }
        for kind, *arguments in script
    ]
    done = sum("functionResponse" in part for content in asked["contents"] for part in content["parts"])
    call = _next_call(calls, done, asked)
    content = {"role": "model", "parts": [{"functionCall": call} if call else {"text": LAST_WORDS}]}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    answer = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
    if "stream" in request.url.path:
        _send(request, [answer])
    else:
        _send_whole(request, answer)


def _chat(request, asked, script):
    """Aider offers no tools: it finds edits and commands in the text. It does not stream its commit messages."""

    def block(kind, *arguments):
        if kind == "run":
            return f"```bash\n{arguments[0]}\n```"
        return (
            f"{os.path.basename(arguments[0])}\n```\n<<<<<<< SEARCH\n{arguments[1]}\n=======\n{arguments[2]}\n"
            ">>>>>>> REPLACE\n```"
        )

    head = {"id": "chat", "created": 1, "model": asked["model"]}
    if not asked.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", "content": "Edit a file"}, "finish_reason": "stop"}
        _send_whole(request, {**head, "object": "chat.completion", "choices": [choice]})
        return
    offered = {tool["function"]["name"]: tool["function"].get("parameters") for tool in asked.get("tools", ())}
    done = sum(message["role"] == "tool" for message in asked["messages"])
    if call := _next_call(_calls(offered, script, asked), done, asked):
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{done}", "type": "function", "function": function}]}
    else:
        delta = {"content": "\n\n".join([*(block(*step) for step in script if not offered), LAST_WORDS])}
    choices = [
        {"index": 0, "delta": {"role": "assistant", **delta}},
        {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"},
    ]
    _send(request, ({**head, "object": "chat.completion.chunk", "choices": [choice]} for choice in choices))


# By the path's end: what answers, and the header in which that provider wants its key.
APIS = {
    "/v1/messages": (_anthropic, "x-api-key", MODEL_KEY),
    "/v1/responses": (_responses, "authorization", f"Bearer {MODEL_KEY}"),
    "/chat/completions": (_chat, "authorization", f"Bearer {MODEL_KEY}"),
    ":streamGenerateContent": (_gemini, "x-goog-api-key", MODEL_KEY),
    ":generateContent": (_gemini, "x-goog-api-key", MODEL_KEY),
}


COPILOT_MODEL = {
    "id": "scripted",
    "name": "Scripted",
    "model_picker_enabled": True,
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "type": "chat",
        "family": "scripted",
        "supports": {"streaming": True, "tool_calls": True},
        "limits": {"max_context_window_tokens": 200000, "max_prompt_tokens": 128000, "max_output_tokens": 8000},
    },
}


def answers(request):
    """Whether the request was for this model, which exists once a test has given it a script."""
    script = STORE.script()
    if (request.headers["Host"], request.url.path) == ("api.githubcopilot.com", "/models"):
        _send_whole(request, {"data": [COPILOT_MODEL]})
        return True
    ending = next((ending for ending in APIS if request.url.path.endswith(ending)), None)
    if script is None or not ending or request.command != "POST":
        return False
    answer, header, key = APIS[ending]
    STORE.record(
        "model", host=request.headers["Host"], authorised=request.headers[header] == key, body=request.body.decode()
    )
    if request.headers[header] == key:
        answer(request, json.loads(request.body), script)
    else:
        _send_whole(request, {"error": {"type": "authentication_error", "message": "The key is wrong."}}, 401)
    return True
