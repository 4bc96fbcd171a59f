"""The part of a result's schema that `tools/list` shows. Every host loads that list.

An outline only leaves fields out, so whatever fits the whole schema, which the docs give, fits it.
"""

from askllm.core.json_fields import Json

_TOKENS = "inputTokens outputTokens cachedTokens thinkingTokens durationMs fellBack"
# What Ask LLM's schemas name inside each nested object. Its users' clients may be made from them.
_INSIDE = {
    "usage": f"provider model {_TOKENS}",
    "byProvider": f"calls {_TOKENS}",
    "byModel": f"calls {_TOKENS}",
    "results": "provider ok response model sessionId usage durationMs error",
    "environment": "nodeVersion nodeOk platform arch resolvedPath askLlmPath timeoutMs "
    "codexTimeoutMs claudeTimeoutMs geminiTimeoutMs grokTimeoutMs cursorHarnessTimeoutMs",
    "providers": "name command available cliPath cliVersion error enrichment",
    "enrichment": "heading overall checks",
    "checks": "name status message fix summary remediation",
}
# Details of a review, a running job and the usage totals. No further call depends on them.
_MINOR = (
    "moreUnread moreTrivial moreUnchanged pullRequest compared gate estimate trivial notRepeated "
    "branch unchanged parts dismissed waiting cost "
    "totalFailures totalInputUnknown totalOutputUnknown meteredCalls"
)


def outline(schema: Json) -> Json:
    return _with_only(schema, schema["properties"].keys() - _MINOR.split())


def _with_only(schema: Json, names: set[str]) -> Json:
    fields = {n: _field(n, inner) for n, inner in schema["properties"].items() if n in names}
    required = [name for name in schema["required"] if name in names]
    return schema | {"properties": fields, "required": required}


def _field(name: str, schema: Json) -> Json:
    if name not in _INSIDE:
        has_objects = schema.get("items", schema)["type"] == "object"
        return {"type": schema["type"]} if has_objects else schema
    for holder in ("items", "additionalProperties"):
        if holder in schema:
            return schema | {holder: _field(name, schema[holder])}
    return _with_only(schema, set(_INSIDE[name].split()))
