"""Cursor's agent. Directives: say:TEXT, aside:TEXT, label:TEXT, fail:STDERR, hangup."""

import json
import os
import re
import sys

MODELS = {
    "auto": "Auto",
    "grok-4.7-high": "Grok 4.7 High",
    "gpt-6-sol-high": "GPT-6 Sol High",
    "claude-opus-5-5": "Claude Opus 5.5",
}
VALUED = {"--output-format", "--mode", "--model", "--resume", "--add-dir"}
SWITCHES = {"--print", "--stream-partial-output", "--force", "--trust"}


def parse():
    flags, words = {}, iter(sys.argv[1:])
    for word in words:
        if word in VALUED | SWITCHES:
            flags[word[2:]] = next(words) if word in VALUED else True
        elif word.startswith("-"):
            sys.exit(f"error: unknown option '{word}'")
        else:
            flags["prompt"] = word
    return flags


def answer(flags, script):
    session = flags.get("resume", "c6b62c6f-7ead-4fd6-9922-e952131177ff")

    def emit(kind, text=None, **fields):
        if text is not None:
            fields["message"] = {"role": kind, "content": [{"type": "text", "text": text}]}
        print(json.dumps({"type": kind, **fields, "session_id": session}), flush=True)

    emit("system", subtype="init", model=script.get("label", MODELS[flags["model"]]))
    emit("user", flags["prompt"])
    text, aside = script.get("say", "ok"), script.get("aside", "")
    if aside:
        emit("assistant", aside, timestamp_ms=1779013673201)
        emit("tool_call", subtype="started", call_id="1", tool_call={"readToolCall": {}})
    for piece in (text[:3], text[3:]):
        emit("assistant", piece, timestamp_ms=1779013673287)
    emit("assistant", text, timestamp_ms=1779013673356, model_call_id="c5f20c6a")
    emit("assistant", text)
    if "hangup" in script:
        sys.exit("RetriableError: Connection stalled repeatedly")
    usage = {"inputTokens": 1200, "outputTokens": 7, "cacheReadTokens": 20, "cacheWriteTokens": 0}
    emit("result", subtype="success", is_error=False, result=aside + text, usage=usage)


def main(version, log):
    if sys.argv[1:] == ["--version"]:
        return print(version)
    if sys.argv[1:] == ["--list-models"]:
        rows = [f"\x1b[36m{name}\x1b[39m - {label}" for name, label in MODELS.items()]
        return print("Available models", "", *rows, "", "Tip: use --model <id> - or not", sep="\n")
    if sys.argv[1:] == ["status", "--format", "json"]:
        signed_in = os.path.exists(os.path.expanduser("~/.config/cursor/auth.json"))
        return print(json.dumps({"isAuthenticated": signed_in}, indent=2))
    flags = parse()
    flags["prompt"] = flags.get("prompt") or sys.stdin.buffer.read().decode()
    with open(log, "a") as file:
        print(json.dumps(flags | {"argv": sys.argv, "cwd": os.getcwd()}), file=file)
    script = dict(re.findall(r"\[\[(\w+):?(.*?)\]\]", flags["prompt"], re.DOTALL))
    if flags["model"] not in MODELS:
        sys.exit(f"Cannot use this model: {flags['model']}. Available models: {', '.join(MODELS)}")
    if "fail" in script:
        sys.exit(script["fail"])
    return answer(flags, script)
