"""What a result says is what happened."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trio

import askllm
from askllm.system.process import Command, capture


@pytest.fixture
def gateway():
    """A proxy that answers with a page of HTML, and the status that the address ends in."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(int(self.path.split("/")[1]))

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_a_repeated_call_asks_again_and_sees_the_edit(world, mock):
    async with world.serve() as server:
        for version in ("first draft", "second draft", "second draft"):
            world.write("a.py", version)
            await server.ask("ollama", "Review @a.py")
            assert version in mock.asked()[-1].text
    assert len(mock.asked()) == 3


async def test_a_named_model_is_not_replaced_in_silence(world):
    world.install("codex")
    async with world.serve() as server:
        result = await server.ask("codex", "[[quota:sol]]", model="gpt-6-sol")
    assert "Fell back from gpt-6-sol to gpt-6.1-terra" in result.text
    assert "model: gpt-6.1-terra]" in result.text


async def test_two_dots_inside_a_folders_name_are_no_escape(world):
    world.install("codex")
    world.write("a..b/c.py", "")
    async with world.connect() as llm:
        assert (await llm.ask("hello", provider="codex", include_dirs=["a..b"])).text == "ok"


async def test_the_cause_of_a_failure_survives_a_clis_warnings(world):
    world.stand_in(
        "codex",
        """
        print(json.dumps({"type": "thread.started", "thread_id": "t"}))
        for n in range(30):
            print(f"Warning {n}: this terminal has no colours", file=sys.stderr)
        sys.exit("Error: config.toml: Permission denied")
        """,
    )
    async with world.connect() as llm:
        with pytest.raises(askllm.UnavailableError, match=r"config\.toml: Permission denied"):
            await llm.ask("hello", provider="codex")


@pytest.mark.parametrize(
    ("provider", "model", "mishap"),
    [
        ("gemini", None, '[[tool:read_file {"file_path": "absent.txt"}]]'),
        ("codex", "unlisted-1", ""),  # an `error` item says that it lacks the model's metadata
    ],
)
async def test_an_error_on_the_way_does_not_fail_a_finished_turn(world, provider, model, mishap):
    world.install(provider)
    async with world.connect() as llm:
        answer = await llm.ask(f"{mishap}[[say:Use a lock.]]", provider=provider, model=model)
    assert (answer.status, answer.text) == ("complete", "Use a lock.")


async def test_a_gemini_turn_without_text_is_an_error(world, mock):
    world.install("gemini")
    mock.script = lambda request: "[[say: ]]"
    async with world.connect() as llm:
        with pytest.raises(askllm.AskError, match=r"(?i)empty"):
            await llm.ask("hello", provider="gemini")


async def test_a_probe_names_its_own_limit_and_no_variable(world):
    program = world.stand_in("grok", "time.sleep(600)")
    with pytest.raises(askllm.TimedOutError, match=r"fixed limit of 0\.1 s") as raised:
        await capture(Command((str(program), "models"), world.env), seconds=0.1)
    assert "TIMEOUT_MS" not in str(raised.value)


async def test_turns_sent_at_once_all_stay_in_the_session(world, mock):
    async with world.connect() as llm:
        session = (await llm.ask("first", provider="ollama", session_id="")).session_id

        async def turn(prompt):
            await llm.ask(prompt, provider="ollama", session_id=session)

        async with trio.open_nursery() as nursery:
            for fruit in ("apple", "pear", "plum"):
                nursery.start_soon(turn, fruit)
        await turn("last")
    assert {"first", "apple", "pear", "plum"} <= set(mock.asked()[-1].text.splitlines())


@pytest.mark.parametrize("provider", ["grok", "ollama"])
async def test_http_answers_stream_and_are_not_doubled(world, mock, provider):
    heard = []
    async with world.connect() as llm:
        prompt = "[[say:Use a lock.]][[drip:2]]"
        answer = await llm.ask(prompt, provider=provider, on_progress=heard.append)
    pieces = [news.text for news in heard if news.text]
    assert (len(pieces), "".join(pieces), answer.text) == (2, "Use a lock.", "Use a lock.")


@pytest.mark.parametrize(("status", "kind"), [(401, "auth"), (502, "unavailable")])
async def test_an_http_failure_goes_by_its_status_whatever_its_body(world, gateway, status, kind):
    async with world.connect(ASK_GROK_BASE_URL=f"{gateway}/{status}") as llm:
        with pytest.raises(askllm.AskError, match=str(status)) as raised:
            await llm.ask("hello", provider="grok")
    assert raised.value.kind == kind


async def test_multi_llm_reports_progress_and_ends_as_failed_if_nobody_answers(world):
    async with world.serve() as server:
        arguments = {"prompt": "[[auth]]", "providers": ["ollama", "grok"]}
        result = await server.call("multi-llm", _meta={"progressToken": "t"}, **arguments)
    messages = [note["params"]["message"] for note in server.notifications]
    assert (messages[0], messages[-1]) == ("Starting multi-llm", "multi-llm failed")
    assert result["isError"]
