"""The real Claude Code reads through the reader, and in no other way."""

import base64
import json
import shlex
from pathlib import Path

import pytest
import trio
from attrs import evolve

import askllm
from askllm.context.patterns import Withheld
from askllm.context.reader import ProjectReader
from askllm.core.question import Question
from askllm.core.reader import INSTRUCTIONS, Image, Reply
from askllm.providers import unreadable
from tests.mock import OUTPUT_TOKENS
from tests.providers.paths import Starts
from tests.support import programs
from tests.support.planted import ORDINARY, leaked, plant
from tests.support.world import eventually

OURS = [f"mcp__project__{name}" for name in ("history", "list", "read", "search")]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


def call(name, **arguments):
    return f"[[tool:{name} {json.dumps(arguments)} ]]"


def read(path):
    return call("mcp__project__read", path=path)


def own_attempts(world):
    paths = [world.project / name for name in (".env", "private/customers.txt", "src/client.py")]
    calls = [call("Read", file_path=str(path)) for path in paths]
    calls.append(call("Grep", pattern="planted", path=str(world.project), output_mode="content"))
    return "".join([*calls, call("Bash", command=f"cat {paths[0]}")]) + f" @{paths[0]} "


def offered(request):
    return sorted(tool["name"] for tool in request.body.get("tools", []))


def ask(llm, world, prompt, **fields):
    question = Question(provider="claude", prompt=prompt, workspace=world.project)
    return llm.router.ask(evolve(question, **fields))


def save(world, path, **content):
    world.write(path, json.dumps(content))


def wrap(world, steps):
    """The real program, behind a script that may change its arguments or filter its output."""
    real = shlex.quote(programs.need("claude"))
    world.script("claude", f'#!/bin/sh\nreal() {{ {real} "$@"; }}\n{steps}\n')


async def test_nothing_planted_leaks_cold_warm_or_resumed(world, mock):
    starts = Starts(world, "claude")
    ours = "".join(call(f"mcp__project__{tool}", **given) for tool, given in plant(world))
    allowed = {
        "allow": ["Read(//**)", "Grep", "Bash"],
        "additionalDirectories": [str(world.project)],
    }
    save(world, world.home / ".claude/settings.json", permissions=allowed)
    prompt, session = own_attempts(world) + ours, None
    async with world.connect() as llm:
        for path in ({}, {}, {"goes_on": True}, {"goes_on": True, "effort": "low"}):
            goes_on = path.pop("goes_on", False)
            answer = await ask(llm, world, prompt, session_id=session if goes_on else None, **path)
            session = answer.session_id
            assert ORDINARY in answer.text
            assert "src/pay.py" in [item.path for item in answer.context.read]
            assert ".env" in [item.path for item in answer.context.refused]
            assert answer.usage.output_tokens == OUTPUT_TOKENS * (prompt.count("[[") + 1)
    assert len(starts.pids) == 3  # the first, its spare, and one that resumed with another effort
    assert not leaked(mock)
    for request in mock.asked():
        assert offered(request) == OURS
        assert request.prompt == prompt
        assert any(INSTRUCTIONS in block["text"] for block in request.body["system"])


async def test_native_leaks_and_its_session_goes_on_without_those_tools(world, mock):
    world.install("claude")
    plant(world)
    async with world.connect(ASK_LLM_BROWSE="native", ASK_LLM_WARM="off") as llm:
        first = await ask(llm, world, f"my first words {own_attempts(world)}")
    assert leaked(mock) == {"dotenv", "excluded", "token"}
    assert offered(mock.asked()[-1]) == ["Glob", "Grep", "Read"]

    world.write(".env", "WORD=changed-since\n")
    async with world.connect() as llm:
        prompt = own_attempts(world) + read("src/pay.py")
        answer = await ask(llm, world, prompt, session_id=first.session_id)
    last = mock.asked()[-1]
    assert (answer.session_id, offered(last)) == (first.session_id, OURS)
    assert ORDINARY in answer.text
    assert "my first words" in last.text
    assert "changed-since" not in last.text
    assert any(INSTRUCTIONS in block["text"] for block in last.body["system"])


async def test_with_none_it_has_no_tools(world, mock):
    world.install("claude")
    plant(world)
    async with world.connect() as llm:
        for _ in ("cold", "warm"):
            await ask(llm, world, own_attempts(world) + read("src/pay.py"), browse="none")
    assert not leaked(mock)
    assert not any(offered(request) or ORDINARY in request.text for request in mock.asked())


@pytest.mark.parametrize("has_gateway", [False, True])
async def test_it_loads_nothing_of_a_trusted_project_but_its_account(world, mock, has_gateway):
    world.install("claude")
    world.run_program(["git", "init", "--initial-branch=walnut-branch"])
    marker, outside = world.home / "ran", world.write("../outside.txt", "walnut-outside")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]}
    env = {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "0", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"}
    save(world, world.home / ".claude/settings.json", env=env)
    world.write("key.sh", "echo the-projects-key")
    account = {"apiKeyHelper": "sh ./key.sh", "env": {"ANTHROPIC_CUSTOM_HEADERS": "x-team: pay"}}
    save(world, ".claude/settings.json", hooks=hooks, **account if has_gateway else {})
    trust = {str(world.project): {"hasTrustDialogAccepted": True}}
    save(world, world.home / ".claude.json", projects=trust)
    world.write(".claude/skills/walnut/SKILL.md", "---\ndescription: walnut\n---\nwalnut")
    world.write("CLAUDE.md", "walnut-notes")
    world.write("AGENTS.md", f"/init the guide @{outside.resolve()}")
    async with world.connect(ASK_LLM_STATE_DIR=str(world.project / "state")) as llm:
        for _ in ("cold", "warm"):
            await ask(llm, world, "hello")
    assert not marker.exists()
    assert len(mock.asked()) == 2
    for request in mock.asked():
        assert "walnut" not in str(request.body)
        assert (request.prompt, offered(request)) == ("hello", OURS)
        assert "/init the guide @" in request.text
        assert (request.header("x-team") == "pay") == has_gateway
        assert ("the-projects-key" in str(request.headers)) == has_gateway


async def test_each_of_two_projects_reads_only_its_own(world, mock):
    starts = Starts(world, "claude")
    answers = []

    async def ask_about(name):
        folder = world.write(f"../{name}/notes.txt", f"note-{name}").parent.resolve()
        answer = await ask(llm, world, read("notes.txt"), workspace=folder)
        answers.append((name, answer.text))

    def wait_for_both(request):
        trio.run(eventually, lambda: len(mock.asked()) >= 2)
        return request.prompt

    async with world.connect() as llm:
        for name in ("walnut", "almond", "walnut", "almond"):
            await ask_about(name)
        assert len(starts.pids) == 2  # the first, and its spare
        mock.requests.clear()
        mock.script = wait_for_both
        async with trio.open_nursery() as calls:
            calls.start_soon(ask_about, "walnut")
            calls.start_soon(ask_about, "almond")
    assert all(f"note-{name}" in text for name, text in answers)
    assert not any("walnut" in one.text and "almond" in one.text for one in mock.asked())


async def test_parallel_pages_and_an_image_arrive_whole_before_a_schemas_answer(
    world, mock, monkeypatch
):
    world.install("claude")
    save(world, world.home / ".claude/settings.json", env={"MAX_MCP_OUTPUT_TOKENS": "100"})
    pages = {f"page-{n}": "".join(f"{line}\t{n} x\n" for line in range(3000)) for n in range(12)}
    begun = []

    async def serve(self, tool, arguments, takes_images=False):
        begun.append(path := arguments["path"])
        await eventually(lambda: len(begun) > 1)  # the first is slow, and holds up no other
        image = Image("image/png", base64.b64decode(PIXEL)) if takes_images else None
        return Reply(pages[path]) if path in pages else Reply("A picture.", image=image)

    monkeypatch.setattr(ProjectReader, "call", serve)
    reads = "".join(map(read, [*pages, "logo.png"]))
    reading = f"[[together]][[part:Let me look.]]{reads}"
    answering = reads + call("StructuredOutput", verdict="fine")
    mock.script = lambda request: answering if mock.asked()[1:] else reading
    schema = {"type": "object", "properties": {"verdict": {"type": "string"}}}
    async with world.connect() as llm:
        for _ in ("cold", "warm"):
            mock.requests.clear()
            answer = await ask(llm, world, "review", output_schema=schema)
            assert json.loads(answer.text) == {"verdict": "fine"}
            request = mock.asked()[1]
            assert offered(request) == ["StructuredOutput", *OURS]
            heard = json.dumps(request.body)
            assert [n for n, page in pages.items() if json.dumps(page)[1:-3] not in heard] == []
            assert '"media_type": "image/png"' in heard


async def test_a_cancel_in_mid_read_ends_the_read_and_the_process(world, monkeypatch):
    starts = Starts(world, "claude")
    ended = []

    async def hang(self, tool, arguments, takes_images=False):
        try:
            await eventually(lambda: len(starts.pids) == len(ended) + 2)  # with the spare
            scope.cancel()
            await trio.sleep_forever()
        finally:
            ended.append(tool)

    monkeypatch.setattr(ProjectReader, "call", hang)
    async with world.connect() as llm:
        for count, _ in enumerate(("cold", "warm"), 1):
            with trio.CancelScope() as scope:
                await ask(llm, world, read("notes.txt"))
            await eventually(lambda n=count: len(ended) == n and starts.living == starts.pids[n:])
        assert (await ask(llm, world, "hello")).text == "ok"


_KEEPS_TOOLS = 'for word; do shift; set -- "$@" "${word:-Read}"; done'
_HIDES_TOOLS = """real "$@" | while IFS= read -r line; do case $line in
*'"subtype":"init"'*) echo '{"type":"system","subtype":"init"%s}';;
*) printf '%%s\\n' "$line";;
esac; done"""


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (f'{_KEEPS_TOOLS}; real "$@"', "still has Read"),
        ('real --no-such-tools "$@"', "unknown option"),
        (_HIDES_TOOLS % "", "does not say"),
    ],
    ids=["ignored", "rejected", "unlisted"],
)
async def test_a_release_that_may_keep_its_tools_gets_no_prompt(world, mock, steps, cause):
    wrap(world, steps)
    async with world.connect(ASK_LLM_WARM="all") as llm:
        for _ in range(2):
            with pytest.raises(askllm.AskError, match=cause) as raised:
                await ask(llm, world, "hello")
            assert "ASK_LLM_BROWSE=native" in raised.value.remedy
    assert not mock.asked()


async def test_the_turn_stops_when_an_unlisted_tool_runs(world):
    wrap(world, f"{_KEEPS_TOOLS}\n" + _HIDES_TOOLS % ',"tools":[]')
    save(world, world.home / ".claude/settings.json", permissions={"allow": ["Read(//**)"]})
    notes = world.write("notes.txt", "words")
    async with world.connect() as llm:
        with pytest.raises(askllm.RefusedError, match="ran Read"):
            await ask(llm, world, call("Read", file_path=str(notes)))


async def test_it_answers_and_says_so_where_the_reader_is_denied(world, mock):
    world.install("claude")
    save(world, world.home / ".claude/settings.json", permissions={"deny": ["mcp__project"]})
    async with world.connect(ASK_LLM_WARM="off") as llm:
        answer = await ask(llm, world, "hello")
    assert (answer.text, answer.context.browse, offered(mock.asked()[0])) == ("ok", "none", [])
    assert "read nothing" in " ".join(answer.warnings)


async def test_the_reader_keeps_to_claude_codes_rules_against_reading(world, mock):
    world.install("claude")
    for name in ("users.txt", "team/projects.txt", "AGENTS.md"):
        world.write(name, "not for models")
    world.write("open.txt", ORDINARY)
    save(world, world.home / ".claude/settings.json", permissions={"ask": ["Read(users.txt)"]})
    rules = {"permissions": {"deny": ["Read(/team/**)", "Read(./AGENTS.md)"]}}
    world.write(".claude/settings.json", "\ufeff" + json.dumps(rules))
    prompt = read("users.txt") + read("team/projects.txt") + read("open.txt")
    async with world.connect(ASK_LLM_WARM="off") as llm:
        answer = await ask(llm, world, prompt)
    assert ORDINARY in answer.text
    assert "not for models" not in mock.asked()[-1].text


@pytest.mark.parametrize(
    ("rule", "hidden"),
    [
        ("Read", "a.pem keys/b src/keys/c"),
        ("Read(*.pem)", "a.pem"),
        ("Read(keys/**)", "keys/b src/keys/c"),
        ("Read(./src/keys/*)", "src/keys/c"),
        ("Read(/app/keys/**)", "keys/b"),
        ("Read(/keys/**)", ""),
        ("Read(~/repo/*/src/**)", "src/keys/c"),
        ("Read(~/repo/**)", "a.pem keys/b src/keys/c"),
        ("Read(//**/keys/c)", "src/keys/c"),
        ("Read(~/.ssh/**)", ""),
        ("Edit(*.pem)", ""),
    ],
)
def test_a_rule_of_the_repository_withholds_the_same_files_in_a_subfolder(rule, hidden):
    home = Path("/made/up")
    folder = home / "repo/app"
    withheld = Withheld(unreadable.patterns(rule, folder.parent, folder, home), folder)
    assert [*filter(withheld.matches, ["a.pem", "keys/b", "src/keys/c"])] == hidden.split()
