"""At a limit a call is served; past it, the refusal says so, and the server goes on."""

import json
import re
import threading

import pytest
import trio
import trio.testing

import askllm
from askllm.context.attachment import BUDGET
from askllm.core import limits
from askllm.core.requests import Caller, ReviewRequest
from askllm.features.machine.request import MAX_BYTES
from askllm.frontends.mcp import stdio, views
from askllm.frontends.mcp.intake import request_lines
from askllm.system.stdio import Outbox
from tests.mock import say
from tests.support.programs import ROOT
from tests.support.world import eventually


def call_line(number, arguments, *, id_last=False):
    """`arguments` is JSON text. It holds an id of its own, which must not be taken for ours."""
    params = f'"method":"tools/call","params":{{"name":"ping","arguments":{arguments},"id":0}}'
    ours = f'"jsonrpc":"2.0","id":{json.dumps(number)}'
    return (f"{{{params},{ours}}}\n" if id_last else f"{{{ours},{params}}}\n").encode()


async def test_a_request_past_a_limit_is_answered_by_its_id(world):
    too_long = json.dumps({"message": "x" * limits.REQUEST_BYTES})
    too_deep = '{"message":%s}' % ("[" * 500 + "]" * 500)
    too_many = json.dumps({"message": [0] * limits.REQUEST_VALUES})
    refusals = {too_long: "over 4 MiB", too_deep: "64 levels", too_many: "100,000 values"}
    async with world.serve() as server:
        for arguments, words in refusals.items():
            for number, id_last in ((7001, False), ("call-b", True)):
                await server.send_bytes(call_line(number, arguments, id_last=id_last))
                assert words in (await server.reply_to(number))["error"]["message"]

        brackets = '[{\\"' * 1000
        assert brackets in (await server.call("ping", message=brackets)).text
        longest = "🎉" * limits.PROMPT_CHARS  # twelve bytes each, as this client escapes them
        assert (await server.ask("ollama", longest)).fields["response"] == "ok"
        assert "100,000 characters" in (await server.ask("ollama", longest + "x")).text


async def test_half_an_emoji_in_a_request_is_marked_and_the_rest_arrives(world, mock):
    async with world.serve() as server:
        result = await server.ask("ollama", "🎉 \\ud83c cut \ud83c")
    assert result.fields["response"] == "ok"
    assert mock.asked()[0].prompt == "🎉 \\ud83c cut \ufffd"


async def test_a_burst_waits_its_turn_and_only_the_excess_is_refused(world, mock):
    capacity, outcomes = limits.CALLS_AT_ONCE + limits.QUEUED_CALLS, {}
    gate = threading.Event()
    mock.script = lambda request: gate.wait(120) and request.prompt

    async def ask(llm, number):
        try:
            outcomes[number] = (await llm.ask(say(str(number)), provider="ollama")).text
        except askllm.UnavailableError as refusal:
            outcomes[number] = refusal

    async with world.connect(ASK_LLM_HISTORY="0") as llm, trio.open_nursery() as nursery:
        for number in range(capacity + 5):
            nursery.start_soon(ask, llm, number)
        await eventually(lambda: len(outcomes) == 5 and len(mock.asked()) == limits.CALLS_AT_ONCE)
        refused = set(outcomes)
        assert all("256 calls are already waiting" in str(each) for each in outcomes.values())
        gate.set()
    assert all(outcomes[number] == str(number) for number in set(range(capacity + 5)) - refused)


async def test_a_host_that_stops_reading_is_held_back_and_loses_no_reply(world):
    requests, sent = 1000, []
    ours, theirs = trio.testing.lockstep_stream_pair()

    async def flood():
        for number in range(requests):
            await ours.send_all(b'{"jsonrpc":"2.0","id":%d,"method":"ping"}\n' % number)
            sent.append(number)

    lines, outbox = request_lines(theirs.receive_some), Outbox()
    async with world.connect() as llm, outbox.sending(theirs), trio.open_nursery() as nursery:
        nursery.start_soon(stdio.serve, lines, outbox, views.unified(llm.service), llm.service)
        nursery.start_soon(flood)
        await trio.testing.wait_all_tasks_blocked(0.1)
        assert 30 < len(sent) < 100
        replies = b""
        while replies.count(b"\n") < requests:
            replies += await ours.receive_some()
        nursery.cancel_scope.cancel()
    assert sorted(json.loads(line)["id"] for line in replies.splitlines()) == list(range(requests))


@pytest.mark.parametrize(
    ("subject", "figure"),
    [
        ("A request from a host", f"{limits.REQUEST_BYTES // 2**20} MiB"),
        ("Nesting in a request", f"{limits.REQUEST_NESTING} levels"),
        ("Values in a request", f"{limits.REQUEST_VALUES:,}"),
        ("A tool's `prompt`", f"{limits.PROMPT_CHARS:,} characters"),
        ("Input piped to a command", f"{limits.INPUT_BYTES // 2**20} MiB"),
        ("A `machine` request", f"{MAX_BYTES // 2**20} MiB"),
        ("Attached files and diffs, except in a review", f"{BUDGET // 1000} KB"),
        ("`includeDirs`", f"{limits.INCLUDE_DIRS} folders"),
        ("An answer", f"{limits.ANSWER_CHARS:,} characters"),
        ("A line from a provider", f"{limits.LINE_BYTES // 2**20} MiB"),
        ("A provider's error message", f"{limits.ERROR_CHARS:,} characters"),
        (
            "Calls that run at once",
            f"{limits.CALLS_AT_ONCE} per model, {limits.CALLS_AT_ONCE_IN_ALL} per provider",
        ),
        ("Calls that wait", f"{limits.QUEUED_CALLS} per provider"),
        ("Collecting a call's code, with that wait", f"{limits.COLLECTING_SECONDS} s"),
        (
            "Prompts and code in all those calls",
            f"{limits.HELD_BYTES // 10**6} MB per provider, "
            f"{limits.HELD_BYTES_IN_ALL // 10**6} MB in all",
        ),
        (
            "Reviews that one caller has under way",
            f"{limits.REVIEWS_OF_ANY_SIZE} of any size, "
            f"or more that hold {limits.HELD_BYTES // 10**6} MB of code in all",
        ),
    ],
)
def test_the_manual_states_the_limits_in_force(subject, figure):
    page = (ROOT / "docs/limits.md").read_text()
    assert dict(re.findall(r"^\| (.+?) \| (.+?) \|", page, re.MULTILINE))[subject] == figure


async def test_a_review_is_fitted_to_the_embedded_models_window(world):
    model = world.write(
        world.home / "model/config.json", '{"max_position_embeddings": 8192}'
    ).parent
    for number in range(20):
        world.write(f"{number}.py", f"value = {number}\n" * 200)
    async with world.connect(ASK_LOCAL_MODEL=str(model)) as llm:
        request = ReviewRequest(providers=("local",), files=("*.py",), dry_run=True)
        job = await llm.service.submit(request, Caller.here())
        assignments = llm.service._running[job.id].steps.plan.plan.assignments
    questions = [each.question for each in assignments]
    assert len({sent.path for one in questions for sent in one.context.code}) == 20
    assert max(len(one.prompt.encode()) for one in questions) < 2 * 8192


async def test_reviews_past_the_limit_are_refused_until_one_ends(world, mock, monkeypatch):
    monkeypatch.setattr(limits, "REVIEWS_OF_ANY_SIZE", 2)
    monkeypatch.setattr(limits, "HELD_BYTES", 100_000)
    world.write("small.py", "value = 1\n")
    world.write("large.py", "value = compute(one, two)\n" * 2000)
    mock.script = lambda _: "[[delay:60]]"
    async with world.connect() as llm:

        async def begin(name):
            request = ReviewRequest(providers=("ollama",), files=(name,))
            return await llm.service.submit(request, Caller.here())

        first, _ = await begin("large.py"), await begin("large.py")
        with pytest.raises(askllm.UnavailableError, match="2 reviews are under way"):
            await begin("small.py")
        await llm.service.cancel(first.id)
        await llm.service.follow(first.id)
        for _ in range(3):
            assert (await begin("small.py")).status == "running"
