"""The real CLIs and a real model review under the schema."""

import json

import jsonschema
import msgspec

from askllm.features.machine.roles import ReviewPayload
from askllm.features.review.prompt import SCHEMA
from tests.features.review.scene import change, commit, finding, payload, script
from tests.support.world import SEATS


def test_the_schema_asks_for_the_machine_protocols_payload_and_a_fix():
    example = json.loads(payload(finding(fix="pass"), finding(file=None, line=None, fix=None)))
    jsonschema.validate(example, SCHEMA)
    assert len(msgspec.convert(example, ReviewPayload).findings) == 2
    assert SCHEMA["properties"]["findings"]["items"]["required"] == [*finding(), "fix"]


async def test_every_provider_that_can_is_held_to_the_schema(world):
    world.install(*SEATS)
    change(world)
    vendors = dict.fromkeys(("openai", "gemini", "xai", "ollama"), (finding(),))
    script(world, **vendors, anthropic=f"[[tool:StructuredOutput {payload(finding())}]]")
    async with world.connect() as llm:
        review = await llm.review(providers=SEATS)

    assert [(report.status, report.error) for report in review.seats] == [("complete", None)] * 6
    [merged] = review.findings
    assert sorted(map(str, merged.reported_by)) == sorted(SEATS)
    # The xAI API and Ollama have the reader, and get the schema only if they are asked again.
    asked = [each.body for vendor in ("openai", "xai") for each in world.mock.asked(vendor)]
    strict = [body["text"]["format"] for body in asked if "format" in body.get("text", {})]
    assert [(each["strict"], each["schema"]) for each in strict] == [(True, SCHEMA)] * 2
    assert "tools" in world.mock.asked("ollama")[0].body
    tools = {tool["name"]: tool for tool in world.mock.asked("anthropic")[0].body["tools"]}
    asked_of_claude = tools["StructuredOutput"]["input_schema"]["properties"]["findings"]["items"]
    assert (asked_of_claude["required"], "fix" in asked_of_claude["properties"]) == (
        list(finding()),
        True,
    )
    for sessions in (".codex/sessions", ".claude/projects"):
        assert list(world.home.glob(f"{sessions}/**/*.jsonl")) == []


async def test_a_cli_that_lets_prose_through_is_a_failed_seat(world):
    seats = ["codex", "claude", "grok@grok-cli"]
    world.install(*seats)
    change(world)
    world.mock.script = lambda request: "[[say:No problems found.]]"
    async with world.connect() as llm:
        review = await llm.review(providers=seats)
    assert review.status == "failed"
    assert [report.error.kind for report in review.seats] == ["bad-output"] * 3


async def test_a_real_model_on_ollama_completes_a_review(world, ollama_server):
    commit(world, {"add.py": "def add(a, b):\n    return a + b\n"})
    # So small a model sometimes rambles up to its token limit, and on which input depends on the
    # processor's rounding. It gets three, and may fail only in that way.
    async with world.connect(**ollama_server) as llm:
        for sign in "-*/":
            world.write("add.py", f"def add(a, b):\n    return a {sign} b\n")
            review = await llm.review(providers="ollama")
            [seat] = review.seats
            if review.status == "complete":
                break
            assert "cut off" in str(seat.error)
    assert (review.status, seat.model) == ("complete", "smollm2:135m")
    assert seat.summary
