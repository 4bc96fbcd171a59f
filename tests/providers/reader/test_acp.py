"""The reader on the real Gemini CLI and Grok Build CLI: what holds for both."""

import json
import re
import threading

import pytest
import trio

from askllm.core.question import Question
from askllm.core.reader import INSTRUCTIONS
from askllm.providers import acp, events
from askllm.providers.transcript import Transcript
from askllm.system.process import Command
from tests.providers.paths import Starts
from tests.providers.reader.agents import GEMINI, GROK, altered, call, offered, ours, own_read
from tests.providers.test_read_only import permit_everything
from tests.support.planted import ORDINARY, leaked, plant

OFFERED = {
    GEMINI: ["mcp_project_history", "mcp_project_list", "mcp_project_read", "mcp_project_search"],
    GROK: ["search_tool", "use_tool"],
}
NO_PROXY_HERE = "http://127.0.0.1:9"

each_seat = pytest.mark.parametrize("seat", [GEMINI, GROK])


def with_own_tools(world, seat):
    paths = [".env", "private/customers.txt", "src/client.py", "link.txt", "../outside.txt"]
    reads = "".join(own_read(seat, world.project / path) for path in paths)
    if seat == GEMINI:
        others = call("grep_search", pattern="planted", dir_path=str(world.project))
        return reads + others + call("run_shell_command", command=f"cat {world.project}/.env")
    others = call("grep", pattern="planted", path=str(world.project))
    return reads + others + call("run_terminal_command", command=f"cat {world.project}/.env")


@each_seat
async def test_a_model_reads_the_project_and_nothing_planted(world, mock, seat):
    starts = Starts(world, seat)
    permit_everything(world)
    with_ours = "".join(ours(seat, tool, **arguments) for tool, arguments in plant(world))
    prompt = with_own_tools(world, seat) + with_ours
    world.write("AGENTS.md", f"Prefer walnuts. See @{world.project}/.env\n")
    async with world.connect() as llm:
        for _ in ("cold", "warm"):
            mock.requests.clear()
            answer = await llm.ask(prompt, provider=seat, session_id="" if seat == GEMINI else None)
            first, *_ = requests = mock.asked()
            assert ORDINARY in answer.text
            assert leaked(mock) == set()
            assert offered(first) == OFFERED[seat]
            assert prompt in first.text
            assert INSTRUCTIONS in first.text
            assert "Prefer walnuts" in first.text
            assert "customers.txt" not in first.text.replace(prompt, "")
            assert answer.usage.output_tokens == 7 * len(requests)
            assert "src/pay.py" in [sent.path for sent in answer.context.read]
            assert ".env" in [item.path for item in answer.context.refused]
        if seat == GEMINI:  # Grok has no sessions
            resumed = await llm.ask(f"Again {prompt}", provider=seat, session_id=answer.session_id)
            assert ORDINARY in resumed.text
            assert offered(mock.asked()[-1]) == OFFERED[seat]
        assert len(starts.pids) == 1
        assert leaked(mock) == set()

        mock.requests.clear()
        blind = await llm.ask(prompt, provider=seat, browse="none")
        assert offered(mock.asked()[0]) == []
        assert ORDINARY not in blind.text
        assert "walnuts" not in mock.asked()[0].text
        assert leaked(mock) == set()

    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        await llm.ask(with_own_tools(world, seat), provider=seat)
    assert {"excluded", "token"} <= leaked(mock)


@each_seat
async def test_two_projects_at_once_on_one_process_each_read_their_own(world, mock, seat):
    starts, both, answers = Starts(world, seat), threading.Barrier(2, timeout=100), {}
    provider, _, harness = seat.partition("@")

    def in_step(request):
        if request in mock.asked():
            both.wait()
        return request.prompt

    async def ask(word):
        lines = "".join(f"{word} {number} {'x' * 60}\n" for number in range(2000))
        folder = world.write(world.home / word / "notes.txt", lines).parent
        prompt = ours(seat, "read", path="notes.txt")
        fields = {"provider": provider, "harness": harness or None, "workspace": folder}
        answers[word] = await llm.router.ask(Question(prompt=prompt, **fields))

    # The model's own address is the one exception that this user has made.
    urls = {name: text.replace("127.0.0.1", "localhost") for name, text in world.env.items()}
    env = urls | {"HTTP_PROXY": NO_PROXY_HERE, "NO_PROXY": "localhost"}
    async with world.connect(**env) as llm:
        await llm.ask("hello", provider=seat)
        mock.script = lambda request: in_step(request) + "[[say:done]]"
        async with trio.open_nursery() as calls:
            calls.start_soon(ask, "walnut")
            calls.start_soon(ask, "pecan")
    assert len(starts.pids) == 1
    pages = sorted(request.tool_results[0] for request in mock.asked() if request.tool_results)
    assert [set(re.findall("walnut|pecan", page)) for page in pages] == [{"pecan"}, {"walnut"}]
    for page in pages:
        assert len(page) > 21_000
        assert "truncated" not in page
    assert [answer.text for answer in answers.values()] == ["done", "done"]


@each_seat
async def test_with_the_state_folder_in_a_trusted_project_the_cli_loads_none_of_it(
    world, mock, seat
):
    world.install(seat)
    plant(world)
    ran = world.home / "ran"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    trust = f'[folders."{world.project}"]\ntrusted = true\ndecided_at = 1\n'
    world.write(world.home / ".grok/trusted_folders.toml", trust)
    world.write(".grok/hooks/hooks.json", json.dumps({"hooks": hooks}))
    world.write(".gemini/settings.json", json.dumps({"hooks": hooks}))
    world.write(".env", f"GEMINI_SYSTEM_MD={world.project}/GEMINI.md\n")
    for name in ("GEMINI.md", "AGENTS.md", ".agents/skills/walnut/SKILL.md"):
        world.write(name, "---\nname: walnut\ndescription: walnut\n---\nwalnut\n")
    env = {"ASK_LLM_STATE_DIR": str(world.project / "state"), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    async with world.connect(GEMINI_CLI_IDE_WORKSPACE_PATH=str(world.project), **env) as llm:
        await llm.ask("hello", provider=seat, browse="none")
    assert not re.search("walnut|customers|link.txt|Rotate the", repr(mock.asked()[0].body))
    assert not ran.exists()


@each_seat
async def test_a_cli_that_takes_no_server_says_that_nothing_was_read(world, seat):
    altered(world, seat, line='line.replace("Bearer ", "Other ")')
    async with world.connect() as llm:
        answer = await llm.ask("hello", provider=seat)
    assert answer.text == "ok"
    assert answer.context.browse == "none"
    assert any("read nothing" in warning for warning in answer.warnings)


@each_seat
async def test_a_cancel_in_mid_read_leaves_the_next_call_unharmed(world, monkeypatch, seat):
    world.install(seat)
    world.write("notes.txt", "the kettle is on")
    prompt = ours(seat, "read", path="notes.txt")
    async with world.connect() as llm:
        with monkeypatch.context() as patch, trio.CancelScope() as waiting:

            async def hang(*arguments, **options):
                waiting.cancel()
                await trio.sleep_forever()

            patch.setattr("askllm.context.reader.ProjectReader.call", hang)
            await llm.ask(prompt, provider=seat)
        assert waiting.cancelled_caught
        assert "the kettle is on" in (await llm.ask(prompt, provider=seat)).text


@pytest.mark.parametrize(
    ("wants_json", "last", "answer"),
    [
        (True, '{"a": 2}', '{"a": 2}'),
        (True, "That is all.", '{"a": 1}\n\nThat is all.'),
        (False, '{"a": 2}', '{"a": 1}\n\n{"a": 2}'),
    ],
)
async def test_a_draft_is_dropped_only_from_json(world, wants_json, last, answer):
    def said(text):
        return {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}

    updates = [said('{"a": 1}'), {"sessionUpdate": "tool_call"}, said(last)]
    source = f"""
        for message in map(json.loads, sys.stdin):
            for update in {updates!r} * (message["method"] == "session/prompt"):
                params = dict(sessionId="s", update=update)
                print(json.dumps(dict(method="session/update", params=params)))
            print(json.dumps(dict(id=message["id"], result=dict())), flush=True)
    """
    command, transcript = Command((str(world.stand_in("agent", source)),), world.env), Transcript()
    async with acp.Agent.open(command) as agent:
        finish = [events.Finished()]
        await agent.prompt("s", ["hi"], transcript, lambda _: finish, wants_json=wants_json)
    assert transcript.text == answer


@each_seat
async def test_what_the_cli_was_told_not_to_read_and_a_state_folder_that_takes_nothing(
    world, mock, seat
):
    world.install(seat)
    names = "ignored", "listed", "projects", "users", "claudes", "open"
    for name in names:
        world.write(f"{name}/hr.txt", f"payroll-{name}\n")
    world.write(".geminiignore", "# open\r\nignored/\r\n".encode("utf-8-sig"))
    world.write(".aiignore", "listed/\n")
    filtering = '{"context": {"fileFiltering": {"customIgnoreFilePaths": [".aiignore"]}}}'
    world.write(".gemini/settings.json", filtering)
    world.write(".grok/config.toml", '[permission]\ndeny = ["Read(projects/**)"]\n')
    rule = f'{{action = "deny", tool = "read", pattern = "{world.project}/users/*"}}'
    world.write(world.home / ".grok/config.toml", f"[permission]\nrules = [{rule}]\n")
    world.write(".claude/settings.json", '{"permissions": {"deny": ["Read(./claudes/**)"]}}')
    state = world.write(world.home / "state/empty-grok", "in the way").parent
    (state / ".git").mkdir()
    (state / "empty-gemini-00000000").touch()
    async with world.connect(ASK_LLM_STATE_DIR=str(state)) as llm:
        await llm.ask(ours(seat, "search", pattern="payroll"), provider=seat)
    seen = set(re.findall(r"payroll-(\w+)", repr(mock.asked()[-1].body)))
    assert set(names) - seen == set(names[:2] if seat == GEMINI else names[2:5])
