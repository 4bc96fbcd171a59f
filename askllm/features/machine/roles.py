"""What each role asks of a model, and the shape of its answer."""

import json
from typing import Annotated, Any, Literal

import msgspec

from askllm.core.errors import BadOutputError
from askllm.core.gate import Severity
from askllm.features.machine.schema import schema_bundle
from askllm.features.model_json import Form, Payload, Text, read_payload
from askllm.features.review.opinion import finding_identity, repair_findings
from askllm.providers.schemas import without_bounds

Role = Literal["brainstorm", "review", "verify"]


class Finding(msgspec.Struct, frozen=True):
    id: Text
    severity: Severity
    confidence: int
    title: Text
    evidence: Text
    recommendation: Text
    file: Text | None
    line: int | None


class ReviewPayload(msgspec.Struct, frozen=True, kw_only=True):
    summary: str = ""
    findings: tuple[Finding, ...]


class Idea(msgspec.Struct, frozen=True):
    title: Text
    rationale: Text
    risks: tuple[str, ...]


class BrainstormPayload(msgspec.Struct, frozen=True):
    recommendation: Text
    ideas: Annotated[tuple[Idea, ...], msgspec.Meta(min_length=1)]


class Claim(msgspec.Struct, frozen=True):
    claim: Text
    status: Literal["proven", "disproven", "unverifiable"]
    evidence: Text


class VerifyPayload(msgspec.Struct, frozen=True):
    verdict: Literal["verified", "partial", "failed"]
    claims: tuple[Claim, ...]


_FORMS: dict[Role, Form[Any]] = {
    "brainstorm": Form(BrainstormPayload, "ideas"),
    "review": Form(ReviewPayload, "findings", repair_findings, finding_identity),
    "verify": Form(VerifyPayload, "claims"),
}


def read_role(role: Role, text: str) -> Payload[Any]:
    """Raises `BadOutputError` unless all of it fits: a result cannot say that a part is missing."""
    payload = read_payload(text, _FORMS[role])
    if payload.gaps:
        raise BadOutputError(payload.gaps[0])
    return payload


def payload_schema(role: Role) -> dict[str, Any]:
    """The role's schema as a provider gets it to enforce."""
    schema: dict[str, Any] = without_bounds(_whole_schema(role))
    return schema


def _whole_schema(role: Role) -> dict[str, Any]:
    """Without `$schema`, which some APIs do not know."""
    schema: dict[str, Any] = schema_bundle()["rolePayloads"][role]
    del schema["$schema"]
    return _in_writing_order(schema)


def _in_writing_order(schema: dict[str, Any]) -> dict[str, Any]:
    # A constrained model writes keys in the order of `properties`, which the bundle has sorted.
    if "items" in schema:
        return schema | {"items": _in_writing_order(schema["items"])}
    if fields := schema.get("properties"):
        return schema | {
            "properties": {n: _in_writing_order(fields[n]) for n in schema["required"]}
        }
    return schema


def role_prompt(role: Role, prompt: str) -> str:
    schema = json.dumps(_whole_schema(role), separators=(",", ":"))
    return (
        f"{prompt}\n\nA program reads your reply. Write one JSON object and nothing else. "
        f"It must be valid under this JSON Schema:\n{schema}"
    )
