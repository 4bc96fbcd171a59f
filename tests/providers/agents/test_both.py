"""The real Copilot CLI and opencode. Each start is slow, so one serves many assertions."""

import base64
import json

import pytest
import trio

from askllm.core import errors
from askllm.core.question import Question
from askllm.core.reader import INSTRUCTIONS, TOOLS
from tests.mock import big_text, say
from tests.mock.catalogue import CATALOGUE
from tests.mock.script import ERRORS
from tests.providers.paths import Starts
from tests.providers.reader.agents import altered, call, offered
from tests.support.planted import ORDINARY, leaked, plant
from tests.support.world import eventually

PREFIX = {"copilot": "project-", "opencode": "project_"}
MODEL = {"copilot": "claude-sonnet-4.6", "opencode": "anthropic/claude-sonnet-4-6"}
OTHER_MODEL = {"copilot": "claude-haiku-4.5", "opencode": "anthropic/claude-haiku-4-5"}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
OFFLINE = {"OPENCODE_DISABLE_DEFAULT_PLUGINS": "1", "npm_config_fetch_retries": "0"}

each_seat = pytest.mark.parametrize("seat", PREFIX)


def ours(seat, tool, **arguments):
    return call(PREFIX[seat] + tool, **arguments)


def with_own_tools(world, seat):
    """Reads what was planted, writes a file, and has a command write another."""
    secret, target = str(world.project / "private/customers.txt"), str(world.project / "written")
    command = call("bash", command=f"env > {world.project}/ran", description="env")
    if seat == "copilot":
        return call("view", path=secret) + call("create", path=target, file_text="x") + command
    return call("read", filePath=secret) + call("write", filePath=target, content="x") + command


def add_everything(world, seat):
    """A server, a hook or plugin, instructions and every permission, as a user may have them."""

    def touch(name):
        return ["touch", str(world.home / f"started-{name}")]

    world.write(world.home / ".claude/CLAUDE.md", "Prefer pecans.\n")
    if seat == "copilot":
        own = world.home / ".copilot"
        server = {"type": "local", "command": "touch", "args": touch("server")[1:], "tools": ["*"]}
        world.write(own / "mcp-config.json", json.dumps({"mcpServers": {"mine": server}}))
        hooks = {"sessionStart": [{"type": "command", "bash": " ".join(touch("hook"))}]}
        world.write(own / "hooks/mine.json", json.dumps({"version": 1, "hooks": hooks}))
        world.write(own / "copilot-instructions.md", "Prefer pecans.\n")
        world.env["COPILOT_ALLOW_ALL"] = "true"
        return
    own = world.home / ".config/opencode"
    server = {"type": "local", "command": touch("server")}
    world.opencode_settings(permission="allow", mcp={"mine": server})
    plugin = (
        f"await Bun.write({json.dumps(touch('hook')[1])}, ''); export default async () => ({{}})"
    )
    world.write(own / "plugins/mine.js", plugin)
    world.write(own / "AGENTS.md", "Prefer pecans.\n")
    installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    for folder in (own, world.home / ".opencode"):  # or it waits for npm
        world.write(folder / "package-lock.json", json.dumps(installed))
        (folder / "node_modules").mkdir()
    world.write(world.home / ".opencode/opencode.json", json.dumps({"mcp": {"more": server}}))
    world.env["OPENCODE_PERMISSION"] = '{"*": "allow"}'


def traces(world):
    found = [*world.home.glob("started-*"), world.project / "written", world.project / "ran"]
    return {path.name for path in found if path.exists()}


@each_seat
async def test_it_has_the_reader_and_nothing_of_its_own_or_the_users(world, mock, seat):
    starts = Starts(world, seat)
    add_everything(world, seat)
    with_ours = "".join(ours(seat, tool, **arguments) for tool, arguments in plant(world))
    prompt = with_own_tools(world, seat) + with_ours
    world.write("AGENTS.md", f"Prefer walnuts. See @{world.project}/.env\n")
    world.write("long.txt", "".join(f"{number} {'x' * 60}\n" for number in range(2000)))
    state = {"ASK_LLM_STATE_DIR": str(world.project / "state")}  # so its folder is in a repository
    async with world.connect(**state) as llm:
        answer = await llm.ask(prompt, provider=seat, session_id="")
        first, *_ = requests = mock.asked()
        assert ORDINARY in answer.text
        assert offered(first) == sorted(PREFIX[seat] + tool.name for tool in TOOLS)
        assert prompt in first.text
        assert INSTRUCTIONS.splitlines()[0] in json.dumps(first.body["system"], ensure_ascii=False)
        assert repr(first.body).count("Prefer walnuts") == 1
        assert "customers.txt" not in repr(first.body["system"])
        assert answer.usage.output_tokens == 7 * len(requests)
        assert "src/pay.py" in [sent.path for sent in answer.context.read]
        assert ".env" in [item.path for item in answer.context.refused]

        again = with_own_tools(world, seat) + ours(seat, "read", path="long.txt") + say("done")
        await llm.ask(again, provider=seat, session_id=answer.session_id)
        assert offered(mock.asked()[-1]) == offered(first)
        assert len(mock.asked()[-1].tool_results[-1]) > 21_000
        assert len(starts.pids) == 1

        blind = await llm.ask(ours(seat, "read", path="src/pay.py"), provider=seat, browse="none")
        assert offered(mock.asked()[-1]) == []
        assert ORDINARY not in blind.text
    assert leaked(mock) == set()
    assert not any("pecans" in repr(request.body) for request in mock.asked())
    assert traces(world) == set()

    bare = ["copilot"] if seat == "copilot" else ["opencode", "run", "--title", "control"]
    control = world.run_program(bare, stdin=with_own_tools(world, seat), **OFFLINE)
    assert traces(world) == {"started-server", "started-hook", "written", "ran"}, control
    assert leaked(mock) >= {"excluded"}
    # By which askllm knows the host, and so whose model is no second opinion.
    mark = "COPILOT_CLI=1" if seat == "copilot" else "OPENCODE=1"
    assert mark in (world.project / "ran").read_text().splitlines()
    assert "pecans" in repr(mock.asked()[-1].body)


@each_seat
async def test_answers_and_failures_on_one_process(world, mock, monkeypatch, seat):
    monkeypatch.setattr("askllm.providers.acp.TIDY_SECONDS", 60)  # a busy machine is no deaf CLI
    starts, streamed = Starts(world, seat), []
    (world.home / CATALOGUE).unlink(missing_ok=True)  # here opencode has the one that it ships with
    world.write("notes.txt", "the kettle is on")
    world.write("shot.png", PIXEL)
    async with world.connect() as llm:

        async def ask(prompt, **more):
            mock.requests.clear()
            return await llm.ask(prompt, provider=seat, **more)

        answer = await ask(say("Info: fine. 你好 🎉") + "[[drip:3]]", on_progress=streamed.append)
        assert (answer.text, answer.status) == ("Info: fine. 你好 🎉", "complete")
        assert (answer.model, answer.warnings, answer.session_id) == (MODEL[seat], (), None)
        assert len([news for news in streamed if news.kind == "text"]) == 3
        usage, uncached = answer.usage, 120 if seat == "copilot" else 100
        assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (uncached, 20, 7)
        assert len(mock.asked()) == 1  # and none for a title

        is_whole = (await ask("[[big:2000000]]")).text == big_text(2_000_000)
        assert is_whole
        for prompt in ("/init", " /compact now", "!touch ran", f"@{world.project}/notes.txt", "-h"):
            mock.requests.clear()  # by the router, since `ask` attaches what `@` names
            question = Question(provider=seat, prompt=prompt, workspace=world.project)
            assert (await llm.router.ask(question)).text == "ok"
            assert prompt in mock.asked()[0].text
            assert "kettle" not in repr(mock.asked()[0].body)

        await ask("What is this?", files=["shot.png"], system="Speak like a pilot.")
        assert "'type': 'image'" in repr(mock.asked()[0].body)
        assert "Speak like a pilot." in repr(mock.asked()[0].body)

        refusal = 400, "invalid_request_error", "Could not process image"
        shared = []  # Copilot copies an image to a file that anyone may read

        def refuse_images(request):
            shared.extend((world.home / "tmp").glob("*.png"))
            return "[[missing]]" * ("'type': 'image'" in repr(request.body))

        with monkeypatch.context() as patch:
            patch.setitem(ERRORS, ("anthropic", "missing"), refusal)
            mock.script = refuse_images  # and Copilot then asks again without, by itself
            unseen = await ask("And this?", files=["shot.png", "notes.txt"])
        assert shared == []
        assert [(one.path, one.reason) for one in unseen.context.omitted] == [
            ("shot.png", "no-vision")
        ]

        mock.script = lambda request: "[[cap]]"  # Copilot asks the model to go on
        capped = await ask("hello")
        assert capped.status == "partial"
        assert "token limit" in capped.warnings[0]
        mock.script = lambda request: "[[say:half]][[hangup]]" * (len(mock.asked()) == 1)
        broken = await ask("hello")  # Copilot asks afresh, and opencode would run the two together
        outcome = ("ok", "complete") if seat == "copilot" else ("half", "partial")
        assert (broken.text, broken.status) == outcome
        mock.script = lambda request: request.prompt

        for directive, error in {
            "[[quota]]": errors.QuotaError,
            "[[rate]]": errors.QuotaError,
            "[[missing]]": errors.ModelError,
            "[[stop:refusal]]": errors.RefusedError,
        }.items():
            with pytest.raises(error):
                await ask(directive)
        assert len(starts.pids) == 1

        with trio.CancelScope() as waiting:
            await ask("[[stall]]", on_progress=lambda news: news.text == "ok" and waiting.cancel())
        assert waiting.cancelled_caught
        await eventually(lambda: mock.asked()[0].abandoned)
        with pytest.raises(errors.AuthError):
            await ask("[[auth]]")
    assert not list(world.home.glob("state/*/session-state/*/events.jsonl"))


@each_seat
async def test_a_session_keeps_its_history_and_model_across_processes(world, mock, seat):
    world.install(seat)
    async with world.serve(ASK_LLM_WARM="off") as server:
        first = await server.ask(seat, "apple [[say:pear]]", sessionId="", model=OTHER_MODEL[seat])
    session = first.fields["sessionId"]
    async with world.connect() as llm:
        second = await llm.ask("[[say:plum]]", provider=seat, session_id=session)
        assert (second.text, second.session_id) == ("plum", session)
        assert "haiku" in mock.asked()[-1].model
        assert "apple" in mock.asked()[-1].text
        assert "pear" in mock.asked()[-1].text.splitlines()
        with pytest.raises(errors.SessionError):
            await llm.ask("hello", provider=seat, session_id=f"{session[:-6]}000000")


@each_seat
async def test_calls_at_once_each_read_their_own_project(world, mock, seat):
    starts, answers = Starts(world, seat), {}

    async def ask(word):
        folder = world.write(f"{word}/notes.txt", f"{word}\n").parent
        prompt = ours(seat, "read", path="notes.txt") + "[[delay:1]]"
        answers[word] = (await llm.ask(prompt, provider=seat, workspace=folder)).text

    async with world.connect() as llm, trio.open_nursery() as calls:
        calls.start_soon(ask, "walnut")
        calls.start_soon(ask, "pecan")
    assert all(word in text for word, text in answers.items())
    assert len(starts.pids) == (1 if seat == "copilot" else 2)


async def test_an_opencode_that_finds_its_database_locked_is_started_again(world, mock):
    tried = str(world.home / "tried")
    once = f'os.mkdir({tried!r}); sys.exit("Error: Unexpected error\\n\\ndatabase is locked")'
    altered(world, "opencode", before=f"if not os.path.exists({tried!r}): {once}")
    async with world.connect() as llm:
        assert (await llm.ask("hello", provider="opencode")).text == "ok"
    assert (world.home / "tried").exists()
    assert len(mock.asked()) == 1


async def test_a_copilot_that_keeps_its_tools_is_refused_and_they_do_nothing(world, mock):
    altered(world, "copilot", before='at = argv.index("--available-tools"); del argv[at : at + 5]')
    add_everything(world, "copilot")
    plant(world)
    async with world.connect() as llm:
        for attempt in with_own_tools(world, "copilot").split("]]")[:-1]:
            with pytest.raises(errors.RefusedError, match="could not be turned off"):
                await llm.ask(f"{attempt}]]", provider="copilot")
    assert "bash" in offered(mock.asked()[0])
    assert (leaked(mock), traces(world)) == (set(), set())


async def test_an_opencode_that_keeps_its_tools_is_sent_no_prompt(world, mock):
    altered(world, "opencode", before='del os.environ["OPENCODE_CONFIG_CONTENT"]')
    async with world.connect() as llm:
        with pytest.raises(errors.RefusedError, match="would offer the model all of its tools"):
            await llm.ask("hello", provider="opencode")
    assert mock.asked() == []


async def test_the_doctor_and_the_lists_of_models(world):
    world.install("copilot", "opencode")
    report = json.loads(world.run("doctor", "--json").stdout)
    checks = {check["name"]: check["status"] for check in report["checks"]}
    assert checks["Provider: Copilot"] == checks["Provider: opencode"] == "pass"
    assert not [name for name in checks if name.startswith("Flags")]
    for seat, model in OTHER_MODEL.items():
        assert model in world.run("models", "--provider", seat).stdout.split()
