"""The life of a kept `codex app-server`: when it starts, what replaces it, and what it leaves."""

from functools import partial

import pytest
import trio
import trio.testing

import askllm
from askllm.providers.codex import app_server
from askllm.providers.codex.warm import REST_SECONDS, private_home
from askllm.system.tasks import gather
from tests.providers.codex.support import Pending, app_servers, routes, shell, sleepers
from tests.support.world import KEYS, eventually

# Its app-server has the fault that ~/fault names. It notes each start, and each prompt.
STAND_IN = """
    def note(word):
        print(word, file=open(os.path.expanduser("~/notes"), "a"), flush=True)

    def send(**message):
        print(json.dumps(message), flush=True)

    if "exec" in sys.argv:
        note("exec")
        send(type="item.completed", item={"type": "agent_message", "text": "cold"})
        sys.exit(send(type="turn.completed"))
    fault = open(os.path.expanduser("~/fault")).read()
    note("start")
    if fault == "too old":
        sys.exit(2)
    for message in map(json.loads, sys.stdin):
        if message["method"] == "turn/start":
            note("turn")
            send(id=message["id"], result={"turn": {"id": "U"}})
            item = {"type": "commandExecution"}
            send(method="item/started", params={"threadId": "T", "item": item})
        elif "id" in message and fault != "silent":
            reply = {"thread": {"id": "T", "environments": ["local"] * (fault == "keeps files")}}
            reply |= {"account": None, "requiresOpenaiAuth": fault == "no login"}
            send(id=message["id"], result=reply)
"""


@pytest.fixture
def clock():
    return trio.testing.MockClock(rate=1)


def stand_in(world, fault):
    """Gives what it has noted so far."""
    world.stand_in("codex", STAND_IN)
    world.write(world.home / "fault", fault)
    notes = world.write(world.home / "notes", "")
    return lambda: notes.read_text().split()


def homes(world):
    return sorted(world.home.glob("state/codex-warm/*"))


async def test_it_starts_behind_the_first_answer_and_leaves_nothing(world, mock):
    world.install("codex")
    beside_the_first = []
    mock.script = lambda request: beside_the_first.append(homes(world)) or ""
    async with world.connect() as llm:
        for _ in range(3):
            assert (await llm.ask("hello", provider="codex")).warnings == ()
        assert len(app_servers(world)) == 1
        files = [path for home in homes(world) for path in home.rglob("*") if path.is_file()]
        assert files
        assert [path for path in files if KEYS["CODEX_API_KEY"].encode() in path.read_bytes()] == []
    assert (routes(mock), beside_the_first[0]) == (["exec", "warm", "warm"], [])
    assert (homes(world), app_servers(world)) == ([], [])


async def test_first_calls_that_come_together_share_one(world, mock):
    world.install("codex")
    async with world.connect() as llm:
        await gather(partial(llm.ask, f"part {part}", provider="codex") for part in range(6))
        assert len(app_servers(world)) == 1
    assert routes(mock).count("warm") >= 5


async def test_a_killed_server_leaves_no_process_and_the_next_clears_its_home(world):
    world.install("codex")
    async with world.serve(ASK_LLM_WARM="all") as server:
        await eventually(lambda: app_servers(world))
        server.process.kill()
        await eventually(lambda: not world.processes())
    folder, killed = homes(world)[0].parent, homes(world)
    with private_home(folder) as first, private_home(folder) as second:
        assert [path for path in homes(world) if path.is_dir()] == sorted([first, second])
        assert not any(path.exists() for path in killed)
    assert homes(world) == []


async def test_a_new_login_or_codex_gets_a_new_process(world, mock, warm):
    def log_in(key):
        assert world.run_program(["codex", "login", "--with-api-key"], stdin=key).returncode == 0

    async def replaced():
        before = app_servers(world)
        await llm.ask("hello", provider="codex")
        await eventually(lambda: len(now := app_servers(world)) == 1 and now != before)

    log_in("first-made-up-login")
    async with world.connect() as llm:
        await replaced()  # as with `codex exec`, a key beats a login
    async with world.connect(CODEX_API_KEY="") as llm:
        await replaced()
        log_in("second-made-up-login")
        await replaced()
        world.install("codex")
        await replaced()
        world.run_program(["codex", "logout"])
        await llm.ask("hello", provider="codex")
    keys = [request.headers.get("authorization", "")[len("Bearer ") :] for request in mock.asked()]
    assert keys == [KEYS["CODEX_API_KEY"], "first-made-up-login", *["second-made-up-login"] * 2, ""]
    assert routes(mock) == ["warm"] * 4 + ["exec"]
    assert (world.home / ".codex").is_dir()


@pytest.mark.usefixtures("natively")
async def test_a_kill_costs_a_cold_start_when_idle_and_never_repeats_a_turn(
    world, mock, warm, nursery
):
    async def kill():
        app_servers(world)[0].kill()
        await eventually(lambda: not world.processes())

    async with world.connect() as llm:
        await llm.ask("hello", provider="codex")
        await kill()
        assert (await llm.ask("hello", provider="codex")).warnings == ()

        talking = Pending(nursery, llm, "[[say:So far]][[stall]]")
        working = Pending(nursery, llm, shell("sleep 600"))
        await eventually(lambda: talking.streamed() and sleepers(world))
        await kill()
        answer = await talking.result()
        assert (answer.status, answer.text) == ("partial", "So far")
        assert isinstance(await working.result(), askllm.UnavailableError)
    assert (len(mock.asked()), routes(mock)[2:]) == (4, ["warm"] * 2)


@pytest.mark.parametrize("fault", ["too old", "silent", "no login", "keeps files"])
async def test_exec_answers_if_it_is_unfit_and_it_is_not_tried_for_a_while(
    world, warm, nursery, clock, fault
):
    notes = stand_in(world, fault)

    async def ask(starts):
        call = Pending(nursery, llm, "hello")
        await eventually(lambda: notes().count("start") == starts)
        if fault == "silent":
            clock.jump(app_server.START_SECONDS)
        answer = await call.result()
        assert (answer.text, answer.warnings) == ("cold", ())

    async with world.connect() as llm:
        await ask(starts=1)
        await ask(starts=1)
        clock.jump(REST_SECONDS)
        await ask(starts=2)
        world.stand_in("codex", STAND_IN + "    # upgraded")
        await ask(starts=3)
    assert notes() == ["start", "exec", "exec", "start", "exec", "start", "exec"]


async def test_exec_answers_if_it_can_have_no_home(world, warm):
    notes = stand_in(world, "")
    world.write(world.home / "state/codex-warm", "a file")
    async with world.connect() as llm:
        assert (await llm.ask("hello", provider="codex")).text == "cold"
    assert notes() == ["exec"]


async def test_a_tool_of_its_own_ends_the_turn_and_the_process(world, warm):
    notes = stand_in(world, "")
    async with world.connect() as llm:
        with pytest.raises(askllm.RefusedError, match="the turn was stopped"):
            await llm.ask("hello", provider="codex")
        await eventually(lambda: not world.processes())
    assert notes() == ["start", "turn"]
