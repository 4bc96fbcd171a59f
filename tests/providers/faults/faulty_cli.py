"""One program that speaks every CLI's protocol, and breaks in the way that a prompt names.

A prompt of `<<FAULT|WORD>>` is answered with WORD and `SECOND_HALF`, unless the fault gets in the
way. It runs as a script, so it imports nothing but the standard library.
"""

import itertools
import json
import os
import re
import select
import signal
import sys
import time

SECOND_HALF = " and the rest."
ORDER = re.compile(r"<<([a-z0-9 -]+)\|(\w+)>>")
ODD_TEXT = {"invalid utf-8": b"\xff\xc3", "lone surrogate": rb"\ud83d"}
NOISE = (
    b"\x1b[33mAn update is available\x1b[0m\n\n\xff\x00\n[]\nnull\n7\n"
    b'{"type":"novel","jsonrpc":"2.0","method":"novel","params":{"threadId":[]}}\n'
    b'{"type":7,"id":[],"method":7}\n'
    b'{"jsonrpc":"2.0","id":987654,"result":{}}\n'
    b'{"type":"novel","deep":' + b"[" * 900 + b"]" * 900 + b"}\n" + b"[" * 100_000 + b"\n"
)
_turns = itertools.count()
RENAMED = {
    "codex": "error: unexpected argument '--json' found",
    "claude": "error: unknown option '--safe-mode'",
    "gemini": "Unknown argument: acp",
    "grok": "error: unexpected argument '--no-memory' found",
    "agy": "flag provided but not defined: -sandbox",
    "agent": "error: unknown option '--mode'",
}


def write(data, descriptor=1):
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def line(event):
    return json.dumps(event).encode() + b"\n"


def rpc(**fields):
    return {"jsonrpc": "2.0", **fields}


def perform(prompt, text, ending):
    """`text(piece, all so far)` and `ending(all, counts)` give one protocol's events."""
    fault, word = ORDER.search(prompt).groups()
    with open(os.path.expanduser("~/turns"), "a") as turns:
        kept = next(_turns) or "app-server" in sys.argv
        print(word, "kept" if kept else "new", os.getpid(), file=turns)

    def say(events):
        write(b"".join(map(line, events)).replace(b"ODD", ODD_TEXT.get(fault, b"")))

    if fault == "ignored sigterm":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if fault in ("hang", "ignored sigterm"):
        time.sleep(600)
    if fault == "silent exit":
        os._exit(0)
    if fault == "unknown events":
        write(NOISE)
    say(text(word, word))
    interfere(fault, word, text)
    rest = ("ODD" if fault in ODD_TEXT else "") + SECOND_HALF
    counts = {"input_tokens": 9, "inputTokens": 9}
    if fault == "odd counts":
        counts = {"input_tokens": "many", "inputTokens": "many", "output_tokens": 1.5}
    say([*text(rest, word + rest), *ending(word + rest, counts)])
    if fault == "no exit":
        time.sleep(600)


def interfere(fault, word, text):
    """What happens after half of the answer."""
    if fault == "silence":
        time.sleep(600)
    elif fault == "death in mid-line":
        write(b'{"jsonrpc":"2.0","type":"result","status":"SUCCESS","response":"')
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault in ("grandchild holds the pipe", "stray holds the pipe"):
        hold_the_pipe(leave_group=fault.startswith("stray"))
    elif fault == "closed stdout":
        os.close(1)
        time.sleep(600)
    elif fault == "deleted folder":
        os.rmdir(os.path.expanduser(f"~/../project/{word}"))
    elif fault == "endless line":
        flood(b"x" * 2**16)
    elif fault == "endless answer":
        for size in itertools.count(1):
            write(b"".join(map(line, text("x" * 2**19, word + "x" * 2**19 * size))) or b"x" * 2**19)
    elif fault == "endless events":
        flood(line({"type": "novel", **rpc(method="novel")}) * 100, pause=0.005)
    elif fault == "endless requests":
        flood(line({"type": "novel", **rpc(id=1, method="novel")}) * 100, pause=0.005)
    elif fault == "endless stderr":
        flood(b"retrying \xff\n" * 5000, 2, pause=0.005)


def flood(data, descriptor=1, pause=0):
    while True:
        write(data, descriptor)
        time.sleep(pause)


def hold_the_pipe(leave_group):
    settled, notice = os.pipe()
    if os.fork() == 0:
        if leave_group:
            os.setsid()
        os.write(notice, b".")
        watcher = select.poll()
        if leave_group:  # askllm cannot end it, so it leaves when stdout's reader does
            watcher.register(1, select.POLLERR)
        watcher.poll()
        os._exit(0)
    os.read(settled, 1)
    os._exit(1)


def codex_exec():
    def text(piece, whole):
        return [{"type": "item.completed", "item": {"type": "agent_message", "text": whole}}]

    perform(sys.stdin.read(), text, lambda _, counts: [{"type": "turn.completed", "usage": counts}])


def claude():
    def text(piece, whole):
        event = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}}
        return [{"type": "stream_event", "event": event}]

    def ending(whole, counts):
        result = {"type": "result", "subtype": "success", "result": whole, "errors": None}
        return [result | {"usage": counts, "modelUsage": {"opus": counts}}]

    for number, message in enumerate(map(json.loads, sys.stdin)):
        if message["type"] == "control_request":
            write(line({"type": "control_response"}))
        elif (prompt := message["message"]["content"]) in ("/clear", []):
            tools = ["mcp__project__read"] * ("mcp__project" in sys.argv)
            write(line({"type": "system", "subtype": "init", "tools": tools}))
            write(line({"type": "result", "subtype": "success", "session_id": str(number)}))
        else:
            perform(prompt, text, ending)


def cursor():
    def text(piece, whole):
        return [{"type": "assistant", "message": {"content": [{"text": piece}]}, "timestamp_ms": 1}]

    def ending(whole, counts):
        return [{"type": "result", "subtype": "success", "result": whole, "usage": counts}]

    perform(sys.stdin.read(), text, ending)


def agy():
    def ending(whole, counts):
        return [{"status": "SUCCESS", "response": whole, "usage": counts}]

    perform(" ".join(sys.argv), lambda piece, whole: [], ending)


def serve(turn_method, turn):
    """JSON-RPC, in which any request but a turn is granted."""
    for number, message in enumerate(map(json.loads, sys.stdin)):
        if message.get("method") == turn_method:
            turn(message["id"], message["params"])
        elif "id" in message and "method" in message:
            named = {"sessionId": f"00000000-0000-4000-8000-{number:012}"}
            thread = {"id": str(number), "environments": []}
            write(line(rpc(id=message["id"], result=named | {"thread": thread})))
            if "stdio" in sys.argv and message["method"] == "session/new":
                update = {"sessionUpdate": "available_commands_update", "_meta": {"tools": []}}
                write(line(rpc(method="session/update", params=named | {"update": update})))


def acp_turn(number, params):
    def text(piece, whole):
        update = {"sessionUpdate": "agent_message_chunk", "content": {"text": piece}}
        report = {"sessionId": params["sessionId"], "update": update}
        return [rpc(method="session/update", params=report)]

    def ending(whole, counts):
        return [rpc(id=number, result={"stopReason": "end_turn", "usage": counts})]

    perform(params["prompt"][0]["text"], text, ending)


def app_server_turn(number, params):
    def report(method, **fields):
        return rpc(method=method, params={"threadId": params["threadId"], **fields})

    def text(piece, whole):
        return [report("item/agentMessage/delta", itemId="1", delta=piece)]

    def ending(whole, counts):
        used = report("thread/tokenUsage/updated", tokenUsage={"total": counts})
        return [used, report("turn/completed", turn={"status": "completed"})]

    write(line(rpc(id=number, result={"turn": {"id": "1"}})))
    perform(params["input"][0]["text"], text, ending)


def main():
    name = os.path.basename(sys.argv[0])
    if "--version" in sys.argv:
        return print("1.5.19")
    if os.path.exists(os.path.expanduser("~/renamed")):
        print(RENAMED[name], file=sys.stderr)
        sys.exit(2)
    if "prompt-input" in sys.argv:
        return print('[{"text": "<environment_context>"}]')
    if "app-server" in sys.argv:
        return serve("turn/start", app_server_turn)
    if "--acp" in sys.argv or "stdio" in sys.argv:
        return serve("session/prompt", acp_turn)
    once = {"codex": codex_exec, "claude": claude, "agent": cursor, "agy": agy}
    return once[name]()


if __name__ == "__main__":
    main()
