"""The bundle, and that our own validators agree with it."""

import hashlib
import json
import re

import jsonschema
import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from askllm import BadOutputError, InvalidInputError, machine
from askllm.features.machine.request import read_document
from askllm.features.machine.roles import read_role
from tests.features.machine.documents import BUNDLE, PAYLOADS, request
from tests.support import programs

patiently = settings(
    max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def test_the_bundle_is_that_of_the_node_reference(world):
    theirs = world.run_program([programs.need("ask-llm-mcp"), "machine-schema"])
    ours = world.run("machine-schema")
    assert "node_modules" in theirs.args[0]
    assert (ours.returncode, ours.stdout) == (0, theirs.stdout)


def test_the_digest_is_the_hash_of_the_rest():
    rest = {name: value for name, value in BUNDLE.items() if name != "digest"}
    canonical = json.dumps(rest, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert hashlib.sha256(canonical.encode()).hexdigest() == BUNDLE["digest"]


def javascript_pattern(validator, pattern, instance, schema):
    """JSON Schema's patterns are JavaScript's; the library would run them as Python's."""
    spaces = "\t\n\v\f\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
    pattern = pattern.replace(".*", "[^\n\r\u2028\u2029]*").replace("$", r"\Z")
    if isinstance(instance, str) and not re.search(
        pattern.replace(r"\S", f"[^{spaces}]"), instance
    ):
        yield jsonschema.ValidationError("no match")


Validator = jsonschema.validators.extend(
    jsonschema.Draft202012Validator, {"pattern": javascript_pattern}
)

GONE = object()
awkward = st.text("aC.:/\\~- \n\r\x1c\x85\ufeff\u2028é😀", max_size=10)
near_limits = st.sampled_from([0, 1, 7, 8, 160, 161, 256, 257, 1024, 1025, 150_000, 150_001])
strings = awkward | awkward.map("12345678".__add__) | near_limits.map("x".__mul__)
words = st.sampled_from(
    "review verify brainstorm codex claude grok antigravity gemini ollama low proven failed".split()  # noqa: SIM905
)
scalars = st.sampled_from([GONE, None, True, False, -1, 0, 1, 1.0, 1.5, 100, 101, 2**53, {}, [{}]])
arrays = st.lists(strings, max_size=2) | st.sampled_from([["a"] * 16, ["a"] * 17, [1]])
values = strings | words | scalars | arrays


def changed(document, name, value):
    return {key: kept for key, kept in (document | {name: value}).items() if kept is not GONE}


@pytest.mark.parametrize("field", [*BUNDLE["request"]["properties"], "extra"])
@patiently
@given(value=values)
def test_we_accept_exactly_the_requests_that_the_bundle_does(field, value):
    document = changed(request(writerProvider="claude"), field, value)
    valid = Validator(BUNDLE["request"]).is_valid(document)
    if valid and not machine.check_refinements("request", document):
        assert read_document(json.dumps(document).encode())["prompt"] == document["prompt"]
    else:
        with pytest.raises(InvalidInputError, match=f"`{field}`"):
            read_document(json.dumps(document).encode())


@pytest.mark.parametrize("role", PAYLOADS)
@patiently
@given(data=st.data(), value=values)
def test_a_valid_payload_is_kept_and_a_repaired_one_is_valid(role, data, value):
    payload = PAYLOADS[role]
    _, rows = payload
    if data.draw(st.booleans()):
        payload = changed(payload, data.draw(st.sampled_from([*payload, "extra"])), value)
    else:
        (row,) = payload[rows]
        payload = payload | {rows: [changed(row, data.draw(st.sampled_from([*row, "x"])), value)]}
    validator = Validator(BUNDLE["rolePayloads"][role])
    try:
        read = read_role(role, json.dumps(payload)).value
    except BadOutputError:
        assert not validator.is_valid(payload)
    else:
        read = json.loads(msgspec.json.encode(read))
        validator.validate(read)
        if validator.is_valid(payload) and value != 1:  # a confidence of 1 is certainty
            assert read == payload


@pytest.mark.parametrize(("confidence", "read"), [(90.0, 90), (90.4, 90), (0.9, 90), (1e400, 100)])
def test_a_confidence_comes_out_as_a_whole_number(confidence, read):
    (row,) = PAYLOADS["review"]["findings"]
    payload = PAYLOADS["review"] | {"findings": [row | {"confidence": confidence}]}
    assert read_role("review", json.dumps(payload)).value.findings[0].confidence == read


def models(top, occurred, requested, actual):
    fallback = {"occurred": occurred, "requestedModel": requested, "actualModel": actual}
    return {"actualModel": top, "fallback": fallback}


@pytest.mark.parametrize(
    ("target", "document", "broken"),
    [
        ("request", request(writerProvider="grok"), ["review-provider-differs-from-writer"]),
        ("request", request(writerProvider="grok", role="verify"), []),
        ("result", models("b", True, "a", "b"), []),
        ("result", models("b", False, "a", "b"), ["non-fallback-models-match"]),
        ("result", models("b", 0, "a", "b"), []),
        ("failure", models("a", True, "a", "b"), ["envelope-and-fallback-models-match"]),
        ("result", {"actualModel": None}, ["envelope-and-fallback-models-match"]),
    ],
)
def test_refinements_compare_strictly(target, document, broken):
    assert [violation.id for violation in machine.check_refinements(target, document)] == broken


def test_a_saved_set_of_refinements_is_applied_with_full_json_pointers():
    assertion = {"leftPointer": "/a~1b/1", "operator": "equals", "rightPointer": "/~0"}
    rule = {"id": "mine", "targets": ["result"], "assertion": assertion, "message": "differs"}
    rules = {"version": 1, "rules": [rule]}
    assert machine.check_refinements("result", {"a/b": [1, 2], "~": 2}, rules) == []
    assert machine.check_refinements("result", {"a/b": [1, 2], "~": 1}, rules) == [
        machine.Violation("mine", "differs")
    ]
