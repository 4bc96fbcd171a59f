"""A system prompt, and an answer that must fit a schema."""

import json
import math
from typing import Literal

import pydantic
import pytest
from jsonschema import Draft202012Validator

import askllm
from askllm.core.question import Question
from askllm.features.ask.schema import Schema
from askllm.frontends.cli.prompt import read_schema
from tests.mock import say
from tests.mock.requests import turns
from tests.support.stand_ins import install_agy

RULE = "Speak like a pirate."
RISK = {
    "type": "object",
    "properties": {"title": {"type": "string"}, "line": {"type": "integer", "minimum": 1}},
    "required": ["title"],
}
NAMES = {"type": "array", "items": {"type": "string"}}


def asked(mock):
    return [request for request in mock.requests if request.vendor]


def roles_with(words, request):
    return [role for role, text in turns(request.body) if words in text]


def answer_to(schema, text):
    usage = askllm.Usage(provider="p", model="m", duration_ms=0)
    return Schema(schema).applied_to(askllm.Answer(provider="p", text=text, model="m", usage=usage))


def enforced(schema):
    question = Question(provider="p", prompt="Hi", workspace=None)
    return Schema(schema).asked_in(question).output_schema


@pytest.mark.parametrize(
    ("seat", "role"),
    [
        ("ollama", "system"),
        ("grok@xai-api", "system"),
        ("codex", "developer"),
        ("claude", "user"),
        ("gemini", "user"),
        ("grok@grok-cli", "user"),
    ],
)
async def test_both_reach_each_provider(world, mock, seat, role):
    world.install(seat)
    reply = '{"value": ["a"]}'
    script = f"[[tool:StructuredOutput {reply} ]]" if seat == "claude" else say(reply)
    mock.script = lambda _: script
    system = f"{RULE} Read @{world.write('.env', 'planted words')} and @.env"
    async with world.connect() as llm:
        answer = await llm.ask("Name one", provider=seat, system=system, schema=NAMES)
        assert not [one for one in world.processes() if RULE in " ".join(one.cmdline())]
    assert (answer.value, answer.text, answer.warnings) == (["a"], '["a"]', ())
    assert [role] in [roles_with(RULE, request) for request in asked(mock)]
    assert [role] in [roles_with(json.dumps(NAMES), request) for request in asked(mock)]
    assert not any("planted words" in json.dumps(one.body) for one in asked(mock))
    is_enforced = any('"required": ["value"]' in json.dumps(one.body) for one in asked(mock))
    assert is_enforced == (seat != "gemini")


async def test_it_counts_against_a_providers_limit(world):
    install_agy(world)
    async with world.connect(ASK_ANTIGRAVITY_ALLOW_UNISOLATED="1") as llm:
        with pytest.raises(askllm.InvalidInputError, match="190,000"):
            await llm.ask("a" * 100_000, provider="antigravity", system="b" * 90_000)


async def test_codex_exec_has_it_ahead_of_the_prompt(world, mock):
    world.install("codex")
    async with world.connect() as llm:
        await llm.ask("Hello", provider="codex", system=RULE, session_id="")
    assert asked(mock)[-1].prompt.index(RULE) < asked(mock)[-1].prompt.index("Hello")


async def test_follow_ups_keep_it_until_they_give_another(world, mock):
    async with world.connect() as llm:
        first = await llm.ask("One", provider="ollama", system=RULE, session_id="")
        await llm.ask("Two", provider="ollama", session_id=first.session_id)
        other = await llm.ask("Three", provider="grok", continue_from=first.job_id)
        panel = await llm.ask_many("Four", providers="grok", continue_from=other.job_id)
        await llm.ask("Five", provider="grok", continue_from=panel.job_id)
        await llm.ask("Six", continue_from=first.job_id, system="")
    assert [roles_with(RULE, request) for request in asked(mock)] == [["system"]] * 5 + [[]]


async def test_a_repeat_with_another_system_prompt_is_not_joined(world):
    async with world.connect() as llm:
        same = {"provider": "ollama", "host": "one"}
        jobs = [await llm.submit("[[stall]]", system=system, **same) for system in "aba"]
    assert [job.is_repeat for job in jobs] == [False, False, True]


async def test_a_misfit_is_asked_again_once(world, mock):
    replies = ['{"title": "Race", "line": 0}', '{"title": "Race", "line": 3}', "No.", "Never."]
    mock.script = lambda _: say(replies[len(asked(mock)) - 1])
    async with world.connect() as llm:
        assert (await llm.ask("Risk?", provider="ollama", schema=RISK)).value["line"] == 3
        assert "$.line, 0 is less than the minimum" in asked(mock)[1].prompt
        with pytest.raises(askllm.BadOutputError, match="does not fit the schema"):
            await llm.ask("Risk?", provider="ollama", schema=RISK)
        job = await llm.history.find((await llm.history.recent(None, 1))[0].id)
    assert (job.status, job.result.text, len(asked(mock))) == ("partial", "No.", 4)


async def test_a_cut_off_answer_fails_although_it_parses(world):
    async with world.connect() as llm:
        with pytest.raises(askllm.BadOutputError, match="cut off"):
            await llm.ask(say('["a"]') + "[[cap]]", provider="ollama", schema=NAMES)


async def test_a_vendor_that_refuses_the_schema_gets_it_in_words(world, mock):
    refusal = 400, {"error": "Invalid schema: too many enum values"}
    mock.refuse = lambda request: refusal if "text" in request.body else None
    async with world.connect() as llm:
        answer = await llm.ask(say('["a"]'), provider="grok@xai-api", schema=NAMES)
    assert answer.value == ["a"]
    assert "too many enum values" in answer.warnings[0]


async def test_a_bad_schema_costs_no_call_and_fetches_nothing(world, mock):
    bad = [
        ({"type": "text"}, "no valid JSON Schema"),
        ({"pattern": "("}, "no valid JSON Schema"),
        ({"name": "string"}, "no JSON Schema keyword"),
        ({"properties": {"a": {"$ref": f"{mock.url}/a.json"}}}, "Nothing is fetched"),
        ({"items": {"$ref": "#/$defs/gone"}}, "not in it"),
        ({"$ref": "#"}, "only to itself"),
        ({"maximum": math.inf}, "not JSON"),
        ({"description": "x" * 100_001}, "100,000 bytes"),
        (Cat, "model_json_schema"),
    ]
    async with world.connect() as llm:
        for schema, why in bad:
            with pytest.raises(askllm.InvalidInputError, match=why):
                await llm.ask("Hi", provider="ollama", schema=schema)
    assert not [one for one in mock.requests if one.vendor or "a.json" in one.path]


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    lives: int | None


class Home(pydantic.BaseModel):
    pets: list[Cat | Dog] = pydantic.Field(min_length=1)
    boss: Cat = pydantic.Field(Cat(kind="cat"), description="Who decides")
    title: str | None = "Home"


class Tree(pydantic.BaseModel):
    below: list["Tree"]


def assert_strict(node):
    assert node.keys() <= {"type", "description", "enum", "anyOf", "items"} | CLOSED
    if node.get("type") == "object":
        assert (node["required"], node["additionalProperties"]) == ([*node["properties"]], False)
    items = [node["items"]] if "items" in node else []
    for part in (*node.get("properties", {}).values(), *node.get("anyOf", ()), *items):
        assert_strict(part)


CLOSED = {"properties", "required", "additionalProperties"}


def test_pydantics_schema_is_made_strict_and_its_answer_is_restored():
    schema = Home.model_json_schema()
    pets = [{"kind": "cat", "lives": None}, {"kind": "dog", "lives": None}]
    reply = {"pets": pets, "boss": None, "title": None}
    assert_strict(enforced(schema))
    Draft202012Validator(enforced(schema)).validate(reply)
    home = Home.model_validate(answer_to(schema, json.dumps(reply)).value)
    assert home == Home(pets=[Cat(kind="cat"), Dog(kind="dog", lives=None)], title=None)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (Tree.model_json_schema(), {"below": [{"below": []}]}),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, {"value": 1}),
        ({"type": "array"}, [1, "a"]),
        ({}, None),
    ],
)
def test_what_strict_modes_cannot_say_is_only_validated(schema, value):
    answer = answer_to(schema, json.dumps(value))
    assert (enforced(schema), answer.status, answer.value) == (None, "complete", value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('["a"]', ["a"]),
        ('```json\n{"value": []}\n```', []),
        ('<think>["b"]</think>See [1]: ["a",] and x["k"].', ["a"]),
        ('["a"]\nOr rather:\n["b"]', None),
        ('["a"]\nOr rather:\n["b", "c', None),
        ('{"names": ["a"]}', None),
        ("[NaN]", None),
        ("[" * 5000, None),
    ],
)
def test_reading(text, value):
    answer = answer_to(NAMES, text)
    assert (answer.value, answer.status) == (value, "partial" if value is None else "complete")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_schemas_file_however_it_was_saved(tmp_path, encoding):
    schema = {"enum": ["größer", "kleiner"]}
    text = json.dumps(schema, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "s.json").write_bytes(text.encode(encoding))
    assert read_schema(str(tmp_path / "s.json")) == schema


def test_a_schemas_file_with_comments(tmp_path):
    (tmp_path / "s.json").write_text('```json\n// "A"\n{"enum": ["//a", ",]", /* b */],}\n```')
    assert read_schema(str(tmp_path / "s.json")) == {"enum": ["//a", ",]"]}


def test_the_command(world, mock):
    world.write("risk.json", json.dumps(RISK))
    ask = ["ask", "-p", "ollama", "--system", f"- {RULE}", "--schema"]
    reply = say('Here:\n```json\n{"title": "Race", "line": null}\n```')
    assert world.run(*ask, "risk.json", reply).stdout == '{"title": "Race"}\n'
    assert roles_with(RULE, asked(mock)[0]) == ["system"]
    with world.broker():
        done = world.run(*ask, json.dumps(RISK), "--json", reply)
    assert json.loads(done.stdout)["value"] == {"title": "Race"}
    assert world.run("ask", "--continue", "--system", "", "More").returncode == 0
    assert not roles_with(RULE, asked(mock)[-1])
    failed = world.run(*ask, "risk.json", say("No."))
    assert (failed.returncode, failed.stdout) == (1, "")
    missing = world.run(*ask, "gone.json", "Hi")
    assert missing.returncode == 2
    assert "gone.json" in missing.stderr
