"""A real host edits, another vendor reviews, and only the models behind them are scripted."""

import json
import re
import shlex

import pytest

from tests.hosts.machine import put_askllm_on_path, set_up
from tests.pair.host import BUG, FIXED, TITLE, careful_reviewer
from tests.support.world import ASKLLM

EVENTS = ("PostToolUse", "UserPromptSubmit", "Stop", "SessionStart", "SessionEnd")


def tool(name, **arguments):
    return f"[[tool:{name} {json.dumps(arguments)}]]"


def run_host(world, mock, first, when_held):
    """`when_held` gives the model's reply to the gate, from the finding's hash."""

    def script(request):
        if request.vendor == "openai":
            return careful_reviewer(request)
        held = re.search(r"\[([0-9a-f]{16})\] cart\.py", request.text)
        return when_held(held[1]) if held else first

    mock.script = script
    world.install("claude", "codex")
    commands = {event: shlex.join([*ASKLLM, "hook", event]) for event in EVENTS}
    hooks = {e: [{"hooks": [{"type": "command", "command": c}]}] for e, c in commands.items()}
    argv = ["claude", "--print", "--settings", json.dumps({"hooks": hooks})]
    done = world.run_program([*argv, "--allowedTools", "Write,Bash"], stdin="Write the cart.")
    assert done.returncode == 0, done
    assert len(mock.asked("anthropic")) == 4  # a tool call and an answer, twice: it was held once
    return mock.asked("anthropic")[-1].text


@pytest.fixture
def cart(host, repository):
    host.mark(reviewer=None, debounceMs=None, blockOn="HIGH")
    return host.world.project / "cart.py"


def test_a_fix_releases_the_gate(world, mock, host, cart):
    write, fix = (tool("Write", file_path=str(cart), content=text) for text in (BUG, FIXED))
    heard = run_host(world, mock, write, lambda _: fix)
    assert TITLE in heard
    assert cart.read_text() == FIXED
    assert [record["verdict"] for record in host.log()] == ["concerns", "none"]
    asked = mock.asked("openai")[0]
    assert (asked.model, asked.body["reasoning"]["effort"]) == ("gpt-6-sol", "medium")
    assert asked.body["text"]["format"]["strict"] is True
    assert "Totals include every item." in asked.prompt
    assert "Write the cart." in asked.prompt


def test_a_change_by_shell_is_caught_and_an_ack_releases_the_gate(world, mock, host, cart):
    def ack(finding):
        return tool("Bash", command=f"echo a header | {shlex.join(ASKLLM)} pair ack {finding}")

    write = tool("Bash", command=f"printf %s {shlex.quote(BUG)} > cart.py")
    heard = run_host(world, mock, write, ack)
    assert "Acknowledged" in heard
    assert [(one["verdict"], one["tool"]) for one in host.log()] == [("concerns", "catch-up")]


async def pair_in(name, world, mock, host, vendor, first, when_held):
    """With the hooks that setup installs. Of the other vendors, only Ollama is ready."""

    def script(request):
        if request.vendor != vendor:
            return careful_reviewer(request)
        return when_held if "holds this turn" in request.text else first

    mock.script = script
    world.install(name)
    put_askllm_on_path(world)
    for key in ("ANTHROPIC_API_KEY", "XAI_API_KEY", *["GEMINI_API_KEY"] * (name != "gemini")):
        del world.env[key]
    assert (await set_up(world, name)).status == "registered"


def check_one_hold(mock, host, cart, vendor, tools):
    assert len(mock.asked(vendor)) == 4  # a tool call and an answer, twice
    assert TITLE in mock.asked(vendor)[-1].text
    assert cart.read_text() == FIXED
    reviews = [(one["verdict"], one["tool"], one["reviewer"]) for one in host.log()]
    assert reviews == [("concerns", tools[0], "ollama"), ("none", tools[1], "ollama")]
    for request in mock.asked("ollama"):
        assert "Write the cart." in request.text
        assert "holds this turn" not in request.text
    assert not list(host.project.state.glob("sessions/*"))


async def test_codex_is_held_until_it_has_fixed_its_patch(world, mock, host, cart):
    added = "".join(f"+{line}\n" for line in BUG.splitlines())
    patch = f"*** Begin Patch\n*** Add File: cart.py\n{added}*** End Patch\n"
    fix = tool("exec_command", cmd=f"printf %s {shlex.quote(FIXED)} > cart.py")
    await pair_in("codex", world, mock, host, "openai", tool("apply_patch", js=patch), fix)
    argv = ["codex", "exec", "-c", "mcp_servers.ask-llm.enabled=false", "-s", "workspace-write"]
    # A person trusts the hooks in /hooks.
    done = world.run_program([*argv, "--dangerously-bypass-hook-trust", "Write the cart."])
    assert done.returncode == 0, done
    assert not re.search("hook: .* Failed|clamping", done.stderr)
    check_one_hold(mock, host, cart, "openai", ("apply_patch", "catch-up"))


async def test_gemini_is_held_until_it_has_fixed_its_file(world, mock, host, cart):
    write = tool("write_file", file_path="cart.py", content=BUG)
    change = {"old_string": "items[1:]", "new_string": "items", "instruction": "Sum them all."}
    fix = tool("replace", file_path="cart.py", **change)
    await pair_in("gemini", world, mock, host, "gemini", write, fix)
    argv = ["gemini", "--approval-mode", "auto_edit", "--allowed-mcp-server-names", "none"]
    argv += ["--model", "gemini-3.1-pro-preview", "--prompt", "Write the cart."]
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
    done = world.run_program(argv, **env)
    assert done.returncode == 0, done
    assert TITLE in done.stderr  # the user sees why it is held
    check_one_hold(mock, host, cart, "gemini", ("write_file", "replace"))
