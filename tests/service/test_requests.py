"""A call is data, and a job has steps."""

import json
from pathlib import Path

import cattrs.preconf.json
import pytest
import trio

import askllm
from askllm.context.attachment import Attachment
from askllm.core import requests
from askllm.core.job import Origin
from askllm.core.panel import Seat
from askllm.core.question import Question
from askllm.service import registry
from tests.mock import say
from tests.support.world import eventually

CODE = {"files": [Path("a.py"), "b.py"], "diff": "main", "workspace": Path("/p"), "effort": "low"}
EXAMPLES = [
    requests.AskRequest(prompt="Why?", include_dirs=["lib"], session_id="", **CODE),
    requests.EditRequest(prompt="Fix it", provider="codex"),
    requests.ScopedRequest(prompt="Why?", effort="low"),
    requests.CompareRequest(prompt="Why?", providers=[Seat("grok", "grok-cli"), "ollama"], **CODE),
    requests.BrainstormRequest(prompt="How?", participants="codex,claude"),
    requests.ReviewRequest(providers="codex", focus="locks", min_confidence=80, **CODE),
    requests.MachineRequest({"role": "review"}),
    requests.DoctorRequest(live=True),
    requests.PingRequest("grok", "xai-api"),
    requests.ModelsRequest("codex"),
]
HOST = requests.Host("pi", requests.Limits(page_bytes=20_000))
CALLER = requests.Caller(folder=Path("/p"), roots=(Path("/q"),), host=HOST, origin=Origin("agent"))


@pytest.mark.parametrize("value", [*EXAMPLES, CALLER], ids=lambda value: type(value).__name__)
def test_it_can_cross_a_socket(value):
    converter = cattrs.preconf.json.make_converter()
    assert converter.structure(json.loads(converter.dumps(value)), type(value)) == value


def test_every_request_has_a_feature():
    assert {type(example) for example in EXAMPLES} <= registry._FEATURES.keys()
    assert all(callable(registry.feature_for(example)) for example in EXAMPLES)


async def test_a_feature_may_ask_one_seat_many_times(world, mock, monkeypatch):
    def question(words):
        return Question(provider="ollama", prompt=words, workspace=world.project)

    async def run(request, steps):
        await steps.begin(None, "ask", "", Attachment(root=world.project), [question("")])
        for words, part in (("one", 0), ("two", 1), ("again", 1)):
            await steps.ask(question(say(words)), part)
        said.extend([o.answer.text for o in steps.outcomes(question(""), n)] for n in (0, 1))
        return steps.outcomes(question(""))[0].answer

    said, heard = [], []
    monkeypatch.setattr("askllm.features.ask.run.run", run)
    async with world.connect() as llm:
        await llm.ask("", on_progress=heard.append)
        assert llm.usage().overall.calls == 3
    assert said == [["one"], ["two", "again"]]
    assert [(p.part, p.round) for p in heard if p.kind == "finished"] == [(0, 0), (1, 0), (1, 1)]


async def test_a_call_that_is_refused_or_left_before_it_begins_is_no_job(world, monkeypatch):
    async def slow(*arguments):
        waiting.append(True)
        try:
            await trio.sleep_forever()
        finally:
            waiting.clear()

    waiting = []
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError):
            await llm.ask("Why?", provider="ollama", files="missing.py")
        monkeypatch.setattr("askllm.features.ask.run.prepare_question", slow)
        async with trio.open_nursery() as calls:
            calls.start_soon(llm.ask, "Why?")
            await eventually(lambda: waiting)
            calls.cancel_scope.cancel()
        await eventually(lambda: not waiting)
        assert await llm.history.recent(None, 9) == []
