"""agy. Directives: say:TEXT, quota:MODEL, retired:MODEL, auth, timeout, denied, write:PATH."""

import json
import os
import re
import sys
from pathlib import Path

VALUED = {"p", "add-dir", "model", "effort", "mode", "print-timeout", "settings"}
VALUED |= {"output-format", "input-format"}
SWITCHES = {"sandbox", "dangerously-skip-permissions", "disable-slash-commands"}


def parse():
    flags, words = {"add-dir": []}, iter(sys.argv[1:])
    for word in words:
        name = word.lstrip("-")
        if name == word or name not in VALUED | SWITCHES:
            print(f"flag provided but not defined: -{name}\nUsage of agy:", file=sys.stderr)
            sys.exit(2)
        value = next(words) if name in VALUED else True
        flags[name] = [*flags[name], value] if name == "add-dir" else value
    return flags


def finish(flags, exit_status=0, stderr="", **fields):
    usage = {"input_tokens": 1200, "output_tokens": 7, "thinking_tokens": 3}
    envelope = {"conversation_id": "0429a1f0-5d1c-4c57-9a0e-7f3b2c6d8e41", "status": "SUCCESS"}
    envelope |= {"response": "", "num_turns": 1, "duration_seconds": 0.1}
    envelope |= {"usage": usage | {"cache_read_tokens": 20}} | fields
    print("[4711:1201/101500.123:WARNING:gpu_init.cc(42)] no GPU found", file=sys.stderr)
    print(stderr, file=sys.stderr)
    if flags.get("output-format") == "stream-json":
        print(json.dumps({"event": "init", "conversation_id": envelope["conversation_id"]}))
        print(json.dumps({"event": "result", "result": envelope}))
    else:
        print(json.dumps(envelope) if "output-format" in flags else envelope["response"])
    sys.exit(exit_status)


def fail(flags, status, code, words):
    report = {"status": status, "http_status": code, "short_error": words, "error_id": "e 429 x"}
    finish(flags, 3, f"AGY_ERROR: {json.dumps(report)}", status="ERROR", error=words)


def answer(flags, models, script):
    model, effort = flags.get("model", ""), flags.get("effort", "")
    base, tiered = re.subn(r"-(low|medium|x?high)$", "", model)
    retired = "retired" in script and script["retired"] in model
    if model and (base not in models or retired or bool(tiered) == bool(effort)):
        words = f'invalid model selection (--model "{model}" --effort "{effort}"): model {model} '
        words += "is not recognized as a known model or custom model in settings"
        finish(flags, 1, f"error: {words}", status="ERROR", error=words)
    if "quota" in script and script["quota"] in model:
        fail(flags, "RESOURCE_EXHAUSTED", 429, "Individual quota reached. Resets in 2h26m13s.")
    if "auth" in script:
        fail(flags, "UNAUTHENTICATED", 401, "Authentication required")
    text = script.get("say", "ok")
    if "timeout" in script:
        line = f"[agy] print timeout after {flags['print-timeout']} with turn in progress; "
        line += "returning partial output"
        finish(flags, 3, line, response=text, status="ERROR", finished_reason="print_timeout")
    denials = json.loads(flags.get("settings", "{}")).get("permissions", {}).get("deny", [])
    if "write" in script and "write_file(*)" not in denials:
        Path(script["write"]).write_text("written\n")
    elif "write" in script or "denied" in script:
        action = "write_file" if "write" in script else "command"
        line = f'jetski: no output produced — a tool required the "{action}" permission that '
        line += "headless mode cannot prompt for, so it was auto-denied."
        finish(flags, 0, "" if text else line, response=text, denied_actions=[{"action": action}])
    finish(flags, response=text + "\n")


def main(log, version, models):
    if sys.argv[1:] == ["--version"]:
        return print(version)
    if sys.argv[1:] == ["models"]:
        rows = (f"{name}-high\t{name.replace('-', ' ').title()} (High)" for name in models)
        return print("\r⠋ Fetching available models...\r\x1b[K" + "\n".join(rows))
    flags = parse()
    prompt = flags.get("p")
    if "input-format" in flags:
        assert prompt is None, "-p cannot be used with --input-format stream-json"
        prompt = json.loads(sys.stdin.buffer.readline())["message"]["content"]
    with open(log, "a") as file:
        print(
            json.dumps(flags | {"argv": sys.argv, "prompt": prompt, "cwd": os.getcwd()}), file=file
        )
    return answer(flags, models, dict(re.findall(r"\[\[(\w+):?(.*?)\]\]", prompt, re.DOTALL)))
