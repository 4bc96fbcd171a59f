"""Requests and payloads that are valid, and the checks that a consumer makes."""

import jsonschema

from askllm import machine

BUNDLE = machine.schema_bundle()
PAYLOADS = {
    "brainstorm": {
        "recommendation": "Use a queue.",
        "ideas": [{"title": "Queue", "rationale": "It evens out load.", "risks": ["latency"]}],
    },
    "review": {
        "summary": "One fault, café.",
        "findings": [
            {
                "id": "F1",
                "severity": "high",
                "confidence": 90,
                "title": "Off by one",
                "evidence": "range(n + 1) {",
                "recommendation": "Use range(n).",
                "file": "a.py",
                "line": None,
            }
        ],
    },
    "verify": {
        "verdict": "partial",
        "claims": [{"claim": "It is sorted.", "status": "proven", "evidence": "See sort()."}],
    },
}


def request(**changes):
    return {
        "schemaVersion": 1,
        "requestId": "request-1",
        "role": "review",
        "provider": "grok",
        "prompt": "Look at this.",
        "readOnly": True,
    } | changes


def checked(result):
    for target in ["result", "failure"] if result["status"] == "failed" else ["result"]:
        jsonschema.Draft202012Validator(BUNDLE[target]).validate(result)
        assert machine.check_refinements(target, result) == []
    return result
