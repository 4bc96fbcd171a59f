"""The plugin from the wheel, installed in real Claude Code. The mock plays Claude."""

import json
import re
import time
from contextlib import contextmanager

import pytest

from tests.features.review import scene
from tests.hosts.plugin.dialogue import dialogue
from tests.hosts.plugin.shipped import AGENTS, SKILLS
from tests.mock import say
from tests.support import programs

OURS = "mcp__plugin_ask-llm_ask-llm"
REGISTERED = "mcp__ask-llm"
MODEL, FORCE = "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"
ALIAS = "ANTHROPIC_DEFAULT_FABLE_MODEL"
STREAMING = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]


def install(world, marketplace):
    world.install("claude")
    for step in (["marketplace", "add", str(marketplace)], ["install", "ask-llm@ask-llm-plugins"]):
        done = world.run_program(["claude", "plugin", *step])
        assert done.returncode == 0, done


@pytest.fixture
def installed(world, site, commands):
    install(world, site / "askllm/hosts")


@contextmanager
def claude(world, *flags, **env):
    """Gives a function that takes a turn, and returns the messages of that turn."""
    env |= {"MCP_TIMEOUT": "120000", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
    with dialogue(world, ["claude", "--print", *STREAMING, *flags], **env) as host:

        def turn(prompt):
            host.send(type="user", message={"role": "user", "content": prompt})
            host.until("result")
            heard, host.heard = host.heard, []
            return heard

        while "pending" in server_states(host):
            time.sleep(0.2)
        yield turn


def server_states(host):
    """Claude Code does not wait for its servers, as a person who is still typing does."""
    host.send(type="control_request", request_id="1", request={"subtype": "mcp_status"})
    servers = host.until("control_response")["response"]["response"]["mcpServers"]
    return [server["status"] for server in servers]


def tool(name, **arguments):
    return f"[[tool:{name} {json.dumps(arguments)}]]"


def requests_of(mock, agent):
    opening = json.dumps(AGENTS[agent].body)[1:80]
    return [r for r in mock.asked("anthropic") if opening in json.dumps(r.body.get("system"))]


@pytest.mark.parametrize("folder", ["clone", "askllm/hosts", "askllm/hosts/plugin"])
def test_it_validates_strictly(world, site, folder):
    world.install("claude")
    path = programs.ROOT if folder == "clone" else site / folder
    done = world.run_program(["claude", "plugin", "validate", "--strict", str(path)])
    assert done.returncode == 0, done.stdout


def test_each_skill_expands(world, mock, installed):
    mock.script = lambda request: say("Done.")
    with claude(world) as turn:
        for name in SKILLS.keys() - {"fable-review"}:
            before = len(mock.asked())
            turn(f"/{name} the words for {name}")
            newest = mock.asked()[before].text.rpartition("Done.")[2]
            assert SKILLS[name].body in newest, name
            assert f"the words for {name}" in newest


def test_fable_is_given_the_changes(world, mock, installed):
    scene.change(world)
    world.write("new.py", "untracked = True\n")
    world.write(".env", "PASSWORD=hunter2\n")
    with claude(world) as turn:
        heard = turn("/fable-review the $(touch ran) path")
    assert requests_of(mock, "fable-reviewer"), heard
    (request,) = requests_of(mock, "fable-reviewer")
    assert "fable" in request.model
    assert all(part in request.text for part in ("WHERE id = {order_id}", "untracked = True"))
    assert "the $(touch ran) path" in request.text
    assert "hunter2" not in request.text
    assert not (world.project / "ran").exists()


def test_no_other_model_passes_for_fable(world, mock, installed):
    scene.change(world)
    for env, obstacle in [
        ({MODEL: "haiku"}, None),
        ({MODEL: "Fable[1m]", FORCE: "1"}, None),
        ({FORCE: "1"}, FORCE),
        ({MODEL: "haiku", FORCE: "On"}, FORCE),
        ({ALIAS: "claude-haiku-4-5"}, ALIAS),
    ]:
        mock.requests.clear()
        # This skill uses no server, and the plugin's would start with each Claude.
        with claude(world, "--strict-mcp-config", **env) as turn:
            heard = turn("/fable-review")
        models = [request.model for request in requests_of(mock, "fable-reviewer")]
        assert ["fable" in model for model in models] == ([] if obstacle else [True]), (env, heard)
        assert (f"{obstacle} would put another model" in json.dumps(heard)) == bool(obstacle), env


def test_fable_can_read_a_long_diff_to_its_end(world, mock, installed):
    scene.change(world)
    world.write("z.py", "".join(f"value_{n} = {n}\n" for n in range(3000)))

    def script(request):
        saved = re.search(r"saved to: (\S+)", request.prompt)
        offsets = range(1, 3100, 800) if saved else ()
        return "".join(tool("Read", file_path=saved[1], offset=n, limit=800) for n in offsets)

    mock.script = script
    with claude(world, "--strict-mcp-config", "--permission-mode", "default") as turn:
        turn("/fable-review")
    last = requests_of(mock, "fable-reviewer")[-1]
    assert "value_2999" not in last.prompt
    assert "to its last line" in " ".join(AGENTS["fable-reviewer"].body.split())
    assert len(set(re.findall(r"value_\d+", "".join(last.tool_results)))) == 3000


@pytest.mark.parametrize("server", [OURS, REGISTERED])
def test_each_agent_calls_the_tools_that_it_names(world, mock, installed, server):
    scene.change(world)
    calls = {
        "Read": ({"file_path": str(world.project / "shop/orders.py")}, "def average"),
        "Glob": ({"pattern": "shop/*"}, "orders.py"),
        "Grep": ({"pattern": "find_order"}, "orders.py"),
        f"{server}__review": ({"providers": ["ollama"]}, "SQL injection"),
        f"{server}__ask-llm": ({"provider": "ollama", "prompt": "Well?"}, "SQL injection"),
        f"{server}__multi-llm": ({"providers": ["ollama"], "prompt": "Well?"}, "SQL injection"),
        f"{server}__get-result": ({}, "ollama"),
    }

    def script(request):
        if request.vendor == "ollama":
            return say(scene.payload(scene.finding()))
        if request in requests_of(mock, agent):
            return "".join(tool(name, **calls[name][0]) for name in named if name in calls)
        return tool("Agent", subagent_type=f"ask-llm:{agent}", description="Go", prompt="Go.")

    mock.script = script
    flags = ["--allowedTools", server, "--permission-mode", "default"]
    if server == REGISTERED:
        entry = {"ask-llm": {"command": "askllm", "args": ["serve"]}}
        flags += ["--strict-mcp-config", "--mcp-config", json.dumps({"mcpServers": entry})]
    with claude(world, *flags) as turn:
        for agent, page in AGENTS.items():
            named = page.head["tools"].split(", ")
            named = [n for n in named if n.startswith(f"{server}__") or not n.startswith("mcp__")]
            turn("Delegate.")
            last = requests_of(mock, agent)[-1]
            # The web is out of reach, so its two tools are only seen to be offered.
            offered = {each["name"] for each in last.body["tools"]} - {"DeferredToolPlaceholder"}
            assert offered == set(named), agent
            expected = [calls[name][1] for name in named if name in calls]
            for words, result in zip(expected, last.tool_results, strict=True):
                assert words in result, agent
            if skill := page.head.get("skills"):
                assert SKILLS[skill.removeprefix("ask-llm:")].body in last.text, agent


def test_all_five_hook_events_reach_the_engine(world, mock, installed, commands):
    world.install("codex")
    scene.commit(world, {"README.md": "A shop.\n"})
    world.write(".codex-pair/context.md", "---\ndebounceMs: 0\n---\nA shop.\n")
    scene.script(
        world,
        openai=[scene.finding()],
        anthropic=tool("Write", file_path="shop/orders.py", content=scene.AFTER),
    )
    with claude(world, "--permission-mode", "acceptEdits") as turn:
        turn("Write it.")
    events = ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd"]
    hooks = [line for line in commands() if line.startswith("hook ")]
    assert list(dict.fromkeys(hooks)) == [f"hook {event}" for event in events]
    assert "SQL injection through order_id" in json.dumps(mock.asked("anthropic")[-1].body)


def test_without_askllm_a_clone_says_once_how_to_get_it(world, mock):
    install(world, programs.ROOT)
    mock.script = lambda request: tool("Write", file_path="a.txt", content="a\n")
    responses = []
    for _ in range(2):
        with claude(world, "--permission-mode", "acceptEdits", "--include-hook-events") as turn:
            responses += [m for m in turn("Write it.") if m.get("subtype") == "hook_response"]
    assert "PostToolUse" in {response["hook_event"] for response in responses}
    assert {response["exit_code"] for response in responses} == {0}
    (notice,) = [response["stdout"] for response in responses if response["stdout"]]
    assert "pipx install" in json.loads(notice)["systemMessage"]


def test_an_askllm_that_fails_blocks_no_prompt(world, mock, installed):
    world.script("askllm", "#!/bin/sh\necho 'Unknown command' >&2\nexit 2\n")
    with claude(world) as turn:
        assert turn(say("Heard."))[-1]["result"] == "Heard."


def test_the_brainstorm_skill_may_run_its_command_and_the_topic_stays_text(world, mock, installed):
    topic = "Is `touch ran` or $(touch ran) safer?"
    run = tool("Bash", command=f"askllm brainstorm -p grok,ollama <<'END'\n{topic}\nEND")
    mock.script = lambda request: run if request.vendor == "anthropic" else say("Neither.")
    with claude(world) as turn:
        assert "Brainstorm complete" in turn("/brainstorm quoting")[-1]["result"]
    assert mock.asked("ollama")[0].prompt.strip() == topic
    assert not (world.project / "ran").exists()
