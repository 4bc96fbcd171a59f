"""The clients for programs that do not run Trio."""

import asyncio
import gc
import inspect
import pydoc
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import askllm
from askllm.core.requests import AskRequest
from tests.frontends.cli.test_interrupts import wait_until

STALL = "[[say:Half]] [[stall]]"


@pytest.fixture
def env(world, monkeypatch):
    monkeypatch.chdir(world.project)
    yield world.env
    assert not own_threads()


def own_threads():
    return [thread for thread in threading.enumerate() if thread.name == "askllm"]


def abandoned(mock):
    return sum(request.abandoned for request in mock.requests)


def failing(progress):
    if progress.text:
        raise ZeroDivisionError


def test_one_root_by_itself_opens_that_folder_alone(world, env):
    other = world.write(world.home / "other/app.py", "count = 0\n").parent
    private = world.write(world.home / "private/notes.txt", "Mine.\n").parent
    with askllm.sync.connect(environ=env) as llm:
        ask = partial(llm.ask, "Why?", provider="ollama", dry_run=True, files=".")
        for root in (other, str(other)):
            assert [sent.path for sent in ask(roots=root).context.sent] == ["app.py"]
        with pytest.raises(askllm.InvalidInputError, match="outside"):
            ask(roots=str(other), workspace=private)
        with pytest.raises(askllm.InvalidInputError, match="not a folder"):
            ask(roots=[other / "misspelt"])


def test_one_folder_to_include_is_not_taken_letter_by_letter():
    assert AskRequest(prompt="Why?", include_dirs="src").include_dirs == ("src",)


def test_the_five_methods_block(world, env, mock):
    world.write("app.py", "count = 0\n")
    with askllm.sync.connect(environ=env) as llm:
        assert llm.ask("[[say:Yes]]", provider="ollama").text == "Yes"
        assert len(llm.ask_many("Hi", providers="ollama,grok").answers) == 2
        with pytest.raises(askllm.AuthError):
            llm.ask("[[auth]]", provider="grok")
        with pytest.raises(TypeError, match="modle"):
            llm.ask("Hi", modle="x")
        mock.script = lambda _: '[[say:{"findings": [], "summary": "Fine."}]]'
        assert llm.review(providers="ollama", files="app.py").passed
        assert llm.providers()
    assert llm.usage() != askllm.Totals()
    with pytest.raises(askllm.UnavailableError, match="closed"):
        llm.ask("Hi", provider="ollama")
    llm.close()


def test_threads_share_a_client_and_each_hears_its_own_progress(env):
    def ask(number):
        heard = []
        answer = llm.ask(
            f"[[say:{number}]]",
            provider="ollama",
            on_progress=lambda progress: heard.append((threading.get_ident(), progress.text)),
        )
        assert {thread for thread, _ in heard} == {threading.get_ident()}
        return answer.text, "".join(text for _, text in heard)

    with askllm.sync.connect(environ=env) as llm, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(8))) == [(str(n), str(n)) for n in range(8)]


def test_ctrl_c_or_a_listeners_error_stops_the_model_and_not_the_client(env, mock):
    def interrupt(progress):
        if progress.text:
            threading.Timer(0, signal.raise_signal, [signal.SIGINT]).start()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with askllm.sync.connect(environ=env) as llm:
        with pytest.raises(KeyboardInterrupt):
            llm.ask(STALL, provider="ollama", on_progress=interrupt)
        with pytest.raises(ZeroDivisionError):
            llm.ask(STALL, provider="ollama", on_progress=failing)
        wait_until(lambda: abandoned(mock) == 2)
        assert llm.ask("Hi", provider="ollama").text == "ok"
    signal.signal(signal.SIGINT, before)


async def test_a_listeners_error_under_trio(world):
    async with world.connect() as llm:
        with pytest.raises(ZeroDivisionError):
            await llm.ask(STALL, provider="ollama", on_progress=failing)
        assert (await llm.ask("Hi", provider="ollama")).text == "ok"


def test_closing_fails_another_threads_call(env):
    llm, begun = askllm.sync.connect(environ=env), threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(llm.ask, STALL, provider="ollama", on_progress=lambda _: begun.set())
        begun.wait()
        llm.close()
        assert isinstance(call.exception(), askllm.UnavailableError)


def test_a_client_that_is_dropped_ends(env):
    askllm.sync.connect(environ=env).ask("Hi", provider="ollama")
    gc.collect()
    wait_until(lambda: not own_threads())


def test_asyncio(env, mock):
    async def main():
        loop, heard = asyncio.get_running_loop(), []
        async with askllm.aio.connect(environ=env) as llm:
            hear = {"on_progress": lambda _: heard.append(asyncio.get_running_loop())}
            calls = (llm.ask(f"[[say:{n}]]", provider="ollama", **hear) for n in "abc")
            assert [answer.text for answer in await asyncio.gather(*calls)] == ["a", "b", "c"]
            assert set(heard) == {loop}
            with pytest.raises(askllm.AuthError):
                await llm.ask("[[auth]]", provider="grok")
            with pytest.raises(TimeoutError):
                await timed_out(llm)
            with pytest.RaisesGroup(ZeroDivisionError):
                await in_a_group(llm)
            await asyncio.to_thread(wait_until, lambda: abandoned(mock) == 3)
            assert llm.usage() != askllm.Totals()
        with pytest.raises(askllm.UnavailableError, match="closed"):
            await llm.providers()

    async def timed_out(llm):
        async with asyncio.timeout(None) as limit:
            await llm.ask(STALL, provider="ollama", on_progress=lambda p: p.text and expire(limit))

    def expire(limit):
        limit.expired() or limit.reschedule(0)

    async def in_a_group(llm):
        begun = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            hear = {"on_progress": lambda progress: progress.text and begun.set()}
            group.create_task(llm.ask(STALL, provider="ollama", **hear))
            await begun.wait()
            group.create_task(llm.ask(STALL, provider="ollama", on_progress=failing))

    asyncio.run(main())


def test_ctrl_c_stops_the_model_under_asyncio(env, mock):
    def interrupt(progress):
        if progress.text:
            signal.raise_signal(signal.SIGINT)

    llm = askllm.aio.connect(environ=env)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        asyncio.run(llm.ask(STALL, provider="ollama", on_progress=interrupt))
    signal.signal(signal.SIGINT, before)
    wait_until(lambda: abandoned(mock) == 1)
    assert asyncio.run(llm.ask("Hi", provider="ollama")).text == "ok"
    asyncio.run(llm.aclose())


def test_clients_are_kept_across_a_notebooks_cells(env):
    async def cell():
        return blocking.ask("Hi", provider="ollama").text, (await kept.ask("Hi")).text

    blocking, kept = askllm.sync.connect(environ=env), askllm.aio.connect(environ=env)
    assert asyncio.run(cell()) == asyncio.run(cell()) == ("ok", "ok")
    blocking.close()
    asyncio.run(kept.aclose())


LEFT_OPEN = """
import os, threading, warnings, askllm
llm, begun = askllm.sync.connect(), threading.Event()
hear = {"provider": "claude", "on_progress": lambda progress: progress.text and begun.set()}
def ask():
    try:
        llm.ask("[[say:Half]] [[stall]]", **hear)
    except askllm.UnavailableError:
        pass
threading.Thread(target=ask, daemon=True).start()
begun.wait()
warnings.simplefilter("ignore", DeprecationWarning)
if not os.fork():
    try:
        llm.ask("Hi")
    except askllm.UnavailableError as error:
        print(error.remedy, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_client_left_open_ends_with_python_and_stores_what_it_had(world):
    world.install("claude")
    done = world.run_program([sys.executable, "-c", LEFT_OPEN])
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "Call connect() in each process.\n"
    assert not world.processes()
    assert world.run("show").stdout == "Half\n"


@pytest.mark.parametrize("name", ["ask", "ask_many", "review", "providers", "usage"])
def test_help_shows_the_same_for_each_client(name):
    original = getattr(askllm.Client, name)
    for module in (askllm.sync, askllm.aio):
        method = getattr(module.Client, name)
        assert inspect.signature(method) == inspect.signature(original)
        assert original.__doc__.splitlines()[0] in pydoc.render_doc(module)
        is_async = module is askllm.aio and name != "usage"
        assert inspect.iscoroutinefunction(method) == is_async
