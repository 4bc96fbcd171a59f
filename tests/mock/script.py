"""The directives that script a reply."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

DIRECTIVE = re.compile(r"\[\[(\w+)(?::(.*?))?\]\](?!\])", re.DOTALL)

# (vendor, directive) -> (HTTP status, the vendor's error code, message)
ERRORS = {
    ("openai", "quota"): (429, "insufficient_quota", "You exceeded your current quota."),
    ("openai", "rate"): (429, "rate_limit_exceeded", "Rate limit reached for {model}."),
    ("openai", "missing"): (404, "model_not_found", "The model `{model}` does not exist."),
    ("openai", "auth"): (401, "invalid_api_key", "Incorrect API key provided."),
    ("xai", "quota"): (429, "resource-exhausted", "Your team has used all available credits."),
    ("xai", "rate"): (429, "resource-exhausted", "Too many requests for {model}."),
    ("xai", "missing"): (404, "not-found", "The model {model} does not exist."),
    ("xai", "auth"): (401, "unauthenticated", "Incorrect API key provided."),
    ("anthropic", "quota"): (400, "invalid_request_error", "Your credit balance is too low."),
    ("anthropic", "rate"): (429, "rate_limit_error", "This request would exceed your rate limit."),
    ("anthropic", "missing"): (404, "not_found_error", "model: {model}"),
    ("anthropic", "auth"): (401, "authentication_error", "invalid x-api-key"),
    ("gemini", "quota"): (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
    ("gemini", "rate"): (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted."),
    ("gemini", "missing"): (404, "NOT_FOUND", "models/{model} is not found."),
    ("gemini", "auth"): (400, "INVALID_ARGUMENT", "API key not valid."),
    ("openrouter", "quota"): (402, "", "Insufficient credits."),
    ("openrouter", "missing"): (400, "", "{model} is not a valid model ID"),
    ("openrouter", "auth"): (401, "", "User not found."),
    ("ollama", "quota"): (429, "", "you have reached your usage limit"),
    ("ollama", "rate"): (429, "", "too many requests"),
    ("ollama", "missing"): (404, "", "model '{model}' not found"),
    ("ollama", "auth"): (401, "", "unauthorized"),
}


def say(text: str) -> str:
    return f"[[hex:{text.encode().hex()}]]"


def big_text(size: int) -> str:
    """Never repeating, since Gemini CLI drops text that loops."""
    return "".join(f" {n:07}" for n in range(size // 8 + 1))[1 : size + 1]


def answer_text(script: dict[str, str], tool_results: list[str]) -> str:
    if "big" in script:
        return big_text(int(script["big"]))
    if "hex" in script:
        return bytes.fromhex(script["hex"]).decode()
    return script.get("say", f"tool result: {tool_results[-1]}" if tool_results else "ok")


def error_body(vendor: str, kind: str, model: str) -> tuple[int, Json]:
    status, code, template = ERRORS[vendor, kind]
    message = template.format(model=model)
    if vendor == "gemini":
        daily = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
        failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [daily]}
        error = {"code": status, "message": message, "status": code}
        return status, {"error": error | ({"details": [failure]} if kind == "quota" else {})}
    bodies: dict[str, Json] = {
        "openai": {"error": {"message": message, "type": code, "param": None, "code": code}},
        "xai": {"code": code, "error": message},
        "anthropic": {"type": "error", "error": {"type": code, "message": message}},
        "openrouter": {"error": {"code": status, "message": message}},
        "ollama": {"error": message},
    }
    return status, bodies[vendor]


def tool_calls(vendor: str, prompt: str) -> Iterator[tuple[str, Json]]:
    for kind, value in DIRECTIVE.findall(prompt):
        if kind == "tool":
            name, _, arguments = value.partition(" ")
            yield name, json.loads(arguments or "{}")
        elif kind == "write" and vendor == "openai":
            yield "exec_command", {"cmd": f"echo written > {shlex.quote(value)}"}
        elif kind == "write":
            name = {"anthropic": "Write", "xai": "write"}.get(vendor, "write_file")
            yield name, {"file_path": value, "content": "written\n"}
