"""Ollama's context window, and prompts that no window can hold."""

import importlib.util
import json
import urllib.request
from contextlib import contextmanager

import psutil
import pytest
import trio

import askllm
from tests.mock.gateway import Canned, Gateway, refusal
from tests.support import programs, real_ollama

FRANCE = "What is the capital of France? Answer in one word."
TOO_LONG = refusal(400, "the input length exceeds the context length")


def reply(text="ok", prompt=9, answer=1):
    counts = {"prompt_eval_count": prompt, "eval_count": answer}
    return Canned(json.dumps({"message": {"content": text}, "done": True} | counts) + "\n")


def running(window):
    return Canned(json.dumps({"models": [{"name": "m:latest", "context_length": window}]}))


@pytest.fixture
def server(world):
    with Gateway() as gateway:
        world.env |= {"OLLAMA_HOST": gateway.url, "ASK_OLLAMA_MODEL": "m"}
        yield gateway


def set_up(server, *replies, limit=262_144, loaded=None, thinks=False, **more):
    info = {"qwen3.context_length": limit, "qwen3.rope.original.context_length": 1}
    details = {"model_info": info, "capabilities": ["thinking"] * thinks} | more
    server.pages = {"/api/show": Canned(json.dumps(details)), "/api/generate": Canned("{}")}
    if loaded is not None:
        server.pages["/api/ps"] = running(loaded)
    server.replies += replies


def chats(server):
    return [request.body for request in server.requests if request.path == "/api/chat"]


def windows(server):
    return [body.get("options", {}).get("num_ctx") for body in chats(server)]


async def ask(world, prompt="hi"):
    async with world.connect() as llm:
        return await llm.ask(prompt, provider="ollama")


@pytest.mark.parametrize(
    ("loaded", "limit", "size", "window"),
    [
        (131_072, 262_144, 2, 131_072),
        (4096, 262_144, 15_000, 4096),
        (4096, 262_144, 30_000, 32_768),
        (4096, 8192, 30_000, 8192),
    ],
)
async def test_a_loaded_window_stays_if_the_prompt_fits(world, server, loaded, limit, size, window):
    set_up(server, reply(), loaded=loaded, limit=limit, thinks=True)
    await ask(world, "x" * size)
    [body] = chats(server)
    assert (body["options"], body["truncate"], "shift" in body) == (
        {"num_ctx": window},
        False,
        False,
    )


@pytest.mark.parametrize(("default", "window"), [(65_536, None), (4096, 16_384)])
async def test_the_servers_default_is_only_ever_widened(world, server, default, window):
    set_up(server, Canned("{}"), running(default), reply(), thinks=True)
    await ask(world)
    assert windows(server) == [window]


async def test_a_window_is_widened_to_no_less_than_the_models_own_setting(world, server):
    set_up(server, reply(), loaded=2048, parameters='stop "x"\nnum_ctx        100000')
    await ask(world, "x" * 30_000)
    assert windows(server) == [100_000]


async def test_a_call_does_not_undo_the_window_of_one_under_way(world, server):
    set_up(
        server,
        Canned(json.dumps({"message": {"content": "a"}}) + "\n", then="hang"),
        reply(),
        loaded=4096,
    )
    begun = trio.Event()

    async def long_call():
        await llm.ask(
            "x" * 30_000,
            provider="ollama",
            on_progress=lambda each: each.kind == "text" and begun.set(),
        )

    async with world.connect() as llm, trio.open_nursery() as tasks:
        tasks.start_soon(long_call)
        await begun.wait()
        await llm.ask("hi", provider="ollama")
        tasks.cancel_scope.cancel()
    assert windows(server) == [16_384, 16_384]


async def test_dense_text_gets_wider_windows_up_to_the_limit(world, server):
    set_up(server, *[TOO_LONG] * 3, loaded=4096, limit=12_000)
    with pytest.raises(askllm.InvalidInputError, match=r"context length.*Send less"):
        await ask(world, "漢" * 5000)
    assert windows(server) == [4096, 8192, 12_000]


async def test_a_server_that_hides_its_window_is_tried_as_it_is(world, server):
    set_up(server, TOO_LONG, reply())
    server.pages["/api/ps"] = refusal(404, "no such page")
    await ask(world, "x" * 30_000)
    assert windows(server) == [None, 16_384]
    assert chats(server)[0]["shift"] is False


@pytest.mark.parametrize(
    "full",
    [reply("blind", 100, 4000), Canned('{"message": {"thinking": "hm"}}\n' * 4096, then="hang")],
    ids=["counted", "endless"],
)
async def test_an_answer_that_fills_the_window_is_asked_for_in_a_wider_one(world, server, full):
    set_up(server, full, reply(), loaded=4096, thinks=True)
    result = await ask(world)
    assert (result.text, result.status, windows(server)) == ("ok", "complete", [4096, 16_384])


@pytest.mark.parametrize(("limit", "asked"), [(4096, [4096]), (262_144, [4096, 8192])])
async def test_an_answer_that_fills_the_last_window_is_partial(world, server, limit, asked):
    set_up(server, *[reply("blind", 100, 9000)] * 2, loaded=4096, limit=limit)
    result = await ask(world)
    assert (result.text, result.status, windows(server)) == ("blind", "partial", asked)
    assert f"filled its window of {asked[-1]:,} tokens" in result.warnings[0]


async def test_an_old_ollama_that_cuts_the_prompt_gives_no_answer(world, server):
    set_up(server, reply(prompt=8192), loaded=0, limit=8192)
    with pytest.raises(askllm.InvalidInputError, match="cut to the context length of 8,192"):
        await ask(world, "x" * 30_000)


@pytest.mark.parametrize(("limit", "room"), [(262_144, 253_952), (8192, 6144)])
async def test_attached_code_leaves_room_to_think(world, server, limit, room):
    set_up(server, limit=limit, thinks=True)
    async with world.connect() as llm:
        assert await llm.router.directory.find("ollama").context_limit("m") == room


@pytest.mark.parametrize("provider", ["ollama", "local"])
async def test_a_prompt_that_cannot_fit_loads_no_model(world, server, provider):
    if provider == "local" and not importlib.util.find_spec("mistralrs"):
        programs.skip("the embedded engine")
    set_up(server)
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError, match="4,900,000 characters cannot fit"):
            await llm.ask("a line\n" * 700_000, provider=provider)
        assert world.processes() == []
    assert {request.path for request in server.requests} <= {"/api/show"}


async def test_codex_takes_its_limit_in_characters_and_no_more(world, mock):
    world.install("codex")
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError, match=r"^[^.]*at most 1,048,576[^.]*\.$"):
            await llm.ask("é" * 1_048_577, provider="codex")
        assert mock.asked() == []
        assert (await llm.ask("é" * 1_048_576, provider="codex")).text == "ok"


@contextmanager
def real(world, **settings):
    """Gives a way to call a real Ollama as another client, and to see what holds the model."""
    if not real_ollama.IMPORTED.exists():
        programs.skip("Ollama")
    home = world.home / "ollama"
    home.mkdir()

    def call(page, **body):
        data = json.dumps({"model": real_ollama.MODEL} | body).encode() if page != "ps" else None
        with urllib.request.urlopen(f"http://{env['OLLAMA_HOST']}/api/{page}", data) as answer:
            return json.load(answer)

    def state():
        ours = psutil.Process().children(recursive=True)
        runners = {each.pid for each in ours if "--model" in each.cmdline()}
        assert runners
        return runners, call("ps")["models"][0]["context_length"]

    with real_ollama.serving(programs.need("ollama"), home, **settings) as env:
        world.env |= {"OLLAMA_HOST": env["OLLAMA_HOST"], "ASK_OLLAMA_MODEL": real_ollama.MODEL}
        yield call, state


async def test_a_real_ollama_keeps_the_model_that_another_client_loaded(world):
    with real(world) as (call, state):
        for options in ({}, {"num_ctx": 8192}, {"num_ctx": 1024}):
            call("generate", options=options)
            before = state()
            assert "Paris" in (await ask(world, FRANCE)).text
            call("generate", options=options)
            assert state() == before


async def test_a_real_ollama_keeps_its_large_default(world):
    with real(world, OLLAMA_CONTEXT_LENGTH="65536") as (call, state):
        await ask(world, FRANCE)
        before = state()
        call("generate")
        world.env["OLLAMA_CONTEXT_LENGTH"] = "65536"
        await ask(world, FRANCE)
        assert state() == before
    assert before[1] == 8192  # the model's limit


async def test_a_real_ollama_gets_a_wider_window_once_the_answer_fills_it(world):
    with real(world) as (call, state):
        call("generate", options={"num_ctx": 24})
        result = await ask(world, "What is the capital of France? Answer in one sentence.")
        assert (state()[1], result.status) == (4096, "complete")
    assert result.usage.input_tokens < 24 < result.usage.input_tokens + result.usage.output_tokens
