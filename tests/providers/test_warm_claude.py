"""Follow-ups and calls at once on the real Claude Code: what the model sees, and what starts."""

import json
import re
import threading
from functools import partial

import pytest
import trio

from askllm.core.question import Question
from askllm.system.tasks import gather
from tests.frontends.broker.support import Brokers
from tests.providers.paths import Starts
from tests.providers.reader.test_claude import call, offered, read
from tests.support.world import eventually


class Talk:
    """One conversation. Each turn checks that the model was sent its turns, and no others."""

    def __init__(self, world):
        self.world = world
        self.session = None
        self.words = []

    async def say(self, llm, word, more="", **fields):
        self.words.append(word)
        fields = {"workspace": self.world.project, "session_id": self.session, **fields}
        question = Question(provider="claude", prompt=f"word-{word} {more}", **fields)
        answer = await llm.router.ask(question)
        assert self.session in (None, answer.session_id)
        self.session = answer.session_id
        self.request = next(r for r in self.world.mock.asked()[::-1] if f"word-{word}" in r.text)
        assert re.findall(r"word-(\w+)", self.request.text) == self.words
        return answer


@pytest.mark.parametrize("browse", ["filtered", "native"])
async def test_two_conversations_go_on_in_the_processes_that_began_them(world, mock, browse):
    starts, one, two, three = Starts(world, "claude"), Talk(world), Talk(world), Talk(world)
    both = threading.Barrier(2, timeout=100)
    async with world.connect(ASK_LLM_BROWSE=browse) as llm:
        await one.say(llm, "pear", "[[say:A first answer.]]")
        await one.say(llm, "plum")
        assert "A first answer." in one.request.text.splitlines()

        mock.script = lambda request: str(both.wait())
        async with trio.open_nursery() as calls:
            calls.start_soon(one.say, llm, "fig")
            await eventually(lambda: both.n_waiting)
            await two.say(llm, "oak")
        await gather([partial(one.say, llm, "lime"), partial(two.say, llm, "elm")])
        mock.script = lambda request: ""

        await two.say(llm, "ash")
        await three.say(llm, "tin")  # takes the process of the one that has been silent for longer
        await two.say(llm, "fir")
        assert len(starts.pids) == 2
        await one.say(llm, "date")
        await one.say(llm, "kiwi")
        await three.say(llm, "lead")
        assert len(starts.pids) == 3
    async with world.connect(ASK_LLM_BROWSE=browse, ASK_LLM_WARM="off") as llm:
        await two.say(llm, "yew")


@pytest.mark.parametrize("by", ["sessionId", "continueFrom"])
async def test_a_host_follows_up_its_very_first_call_without_a_start(world, mock, by):
    starts = Starts(world, "claude")
    async with world.serve() as server:
        first = (await server.ask("claude", "[[say:pear]]")).fields
        earlier = first["sessionId" if by == "sessionId" else "jobId"]
        await eventually(lambda: len(starts.pids) == 2)
        assert (await server.ask("claude", "plum", **{by: earlier})).fields["response"] == "ok"
    assert len(starts.pids) == 2  # the first, and its spare
    assert "pear" in mock.asked()[-1].text.splitlines()


async def test_windows_that_share_a_broker_follow_up_each_others_calls(world, mock):
    starts, brokers = Starts(world, "claude"), Brokers(world)
    try:
        async with world.serve(ASK_LLM_BROKER="1") as one, world.serve(ASK_LLM_BROKER="1") as two:
            session = (await one.ask("claude", "[[say:pear]]")).fields["sessionId"]
            await eventually(lambda: len(starts.pids) == 2)
            await two.ask("claude", "[[say:plum]]", sessionId=session)
            await one.ask("claude", "fig", sessionId=session)
            assert starts.living == starts.pids
            assert len(starts.pids) == 2  # the first, and its spare
    finally:
        brokers.terminate()
    assert {"pear", "plum"} <= set(mock.asked()[-1].text.splitlines())


async def test_a_process_that_has_missed_a_turn_takes_no_more(world):
    starts, talk = Starts(world, "claude"), Talk(world)
    async with world.connect() as here, world.connect() as there:
        for number, llm in enumerate([here, there, here, there, there]):
            await talk.say(llm, str(number))
        assert len(starts.pids) == 5  # one for each move, the first and its spare
    async with world.connect(ASK_LLM_WARM="off") as llm:
        await talk.say(llm, "later")


async def test_a_follow_up_has_its_own_project_model_and_tools(world):
    starts, talk = Starts(world, "claude"), Talk(world)
    world.write("notes.txt", "note-here")
    other = world.write("../other/notes.txt", "note-there").parent.resolve()
    async with world.connect() as llm:
        assert "note-here" in (await talk.say(llm, "pear", read("notes.txt"))).text
        answer = await talk.say(llm, "plum", read("notes.txt"), workspace=other)
        assert "note-there" in answer.text
        assert [item.path for item in answer.context.read] == ["notes.txt"]
        assert (await talk.say(llm, "sloe")).context.read == ()
        assert len(starts.pids) == 2

        usual = talk.request.model
        await talk.say(llm, "fig", model="claude-sonnet-4-6")
        assert talk.request.model == "claude-sonnet-4-6"
        await talk.say(llm, "lime", model=answer.model, browse="none")
        assert (talk.request.model, offered(talk.request)) == (usual, [])
        await eventually(lambda: len(starts.living) == 2)  # the spare, and the last


async def test_an_answer_with_a_schema_is_followed_up_in_the_same_process(world):
    starts, talk = Starts(world, "claude"), Talk(world)
    schema = {"type": "object", "properties": {"verdict": {"type": "string"}}}
    async with world.connect() as llm:
        await talk.say(llm, "pear", call("StructuredOutput", verdict="fine"), output_schema=schema)
        answer = await talk.say(
            llm, "plum", call("StructuredOutput", verdict="poor"), output_schema=schema
        )
        assert json.loads(answer.text) == {"verdict": "poor"}
        assert len(starts.pids) <= 2


async def test_a_session_goes_on_after_a_cancelled_turn(world, mock):
    world.install("claude")
    talk = Talk(world)
    async with world.connect() as llm:
        await talk.say(llm, "pear")
        async with trio.open_nursery() as calls:
            calls.start_soon(talk.say, llm, "plum", "[[delay:300]]")
            await eventually(lambda: len(mock.asked()) == 2)
            calls.cancel_scope.cancel()
        assert (await talk.say(llm, "fig", "[[say:Still here.]]")).text == "Still here."
        await eventually(lambda: mock.asked()[1].abandoned)
        await talk.say(llm, "lime")


async def test_a_process_with_the_old_login_takes_no_follow_up(world):
    starts, talk = Starts(world, "claude"), Talk(world)
    async with world.connect() as llm:
        await talk.say(llm, "pear")
        await eventually(lambda: len(starts.pids) == 2)
        world.write(world.home / ".claude/.credentials.json", "{}")
        await talk.say(llm, "plum")
        await eventually(lambda: len(starts.pids) == 3 and starts.living == starts.pids[2:])
