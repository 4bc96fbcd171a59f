"""Codex and Gemini CLI as hosts, with payloads shaped as 0.177.3 and 0.72.0 send them."""

import json

import pytest

from askllm.frontends.hooks.payloads import Event
from askllm.pair.review import environment, find_reviewer
from tests.pair.host import BUG, FIXED, NEVER, TITLE, Host, context, own_service

PATCH = """\
*** Begin Patch
*** Add File: cart.py
+def total(items):
+    return sum(items[1:])
*** Update File: old name.py
*** Move to: lib/new name.py
@@
 *** Add File: only-quoted.py
-a = 1
+a = 2
 b = 1
+c = 3
*** Delete File: gone.py
*** End Patch
"""


@pytest.fixture
def codex(world, host):
    return Host(world, flags=("--host", "codex"))


@pytest.fixture
def gemini(world, host):
    return Host(world, flags=("--host", "gemini"))


def write_file(gemini, content=BUG, **response):
    gemini.world.write("cart.py", content)
    details = {"file_path": "cart.py", "content": content}
    return gemini.fire(
        "AfterTool", tool_name="write_file", tool_input=details, tool_response=response
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_patch_names_its_files_and_what_was_added(tmp_path, newline):
    details = {"command": PATCH.replace("\n", newline)}
    payload = {"cwd": str(tmp_path), "tool_name": "apply_patch", "tool_input": details}
    edits = Event("PostToolUse", "codex", payload).edits
    assert {path: [text.replace("\r", "") for text in edits[path]] for path in edits} == {
        str(tmp_path / "cart.py"): [BUG.rstrip()],
        str(tmp_path / "old name.py"): [],
        str(tmp_path / "lib/new name.py"): ["a = 2", "c = 3"],
        str(tmp_path / "gone.py"): [],
    }
    assert not Event("PostToolUse", "codex", payload | {"tool_target_is_remote": True}).edits


@pytest.mark.usefixtures("ready_daemon")
def test_each_file_of_a_patch_is_reviewed(world, mock, codex):
    codex.mark()
    world.write("cart.py", BUG)
    world.write("lib/new name.py", "a = 2\nb = 1\nc = 3\n")
    output = codex.fire("PostToolUse", tool_name="apply_patch", tool_input={"command": PATCH})
    assert TITLE in context(output)
    assert f"OK: {world.project}/lib/new name.py" in output["systemMessage"]
    assert [one["reason"] for one in codex.log("skipped")] == ["it was deleted"] * 2
    assert len(mock.asked()) == 2


@pytest.mark.usefixtures("ready_daemon")
def test_gemini_hears_of_an_edit_under_its_own_name_for_the_event(mock, gemini):
    gemini.mark()
    assert write_file(gemini, error={"message": "Permission denied"}) == {}
    output = write_file(gemini)
    assert output["hookSpecificOutput"]["hookEventName"] == "AfterTool"
    assert TITLE in context(output)
    assert len(mock.asked()) == 1


@pytest.mark.usefixtures("ready_daemon")
def test_without_a_gate_findings_cost_codex_one_more_turn(world, codex, repository):
    codex.mark(**NEVER)
    codex.ask("Write the cart.")
    world.write("cart.py", BUG)
    output = codex.stop()
    assert output.keys() == {"decision", "reason"}  # it fails a Stop hook that gives context
    assert TITLE in output["reason"]
    assert codex.stop(again=True) == {}
    codex.ask("And the till.")
    world.write("till.py", BUG)
    assert "till.py" in codex.stop()["reason"]


@pytest.mark.usefixtures("ready_daemon")
def test_the_gate_lets_gemini_go_although_it_forgets_that_it_was_held(gemini):
    gemini.mark(blockOn="HIGH")
    gemini.fire("BeforeAgent", prompt="Write the cart.")
    write_file(gemini)
    for _ in range(3):
        reason = gemini.fire("AfterAgent", stop_hook_active=False)["reason"]
        assert gemini.fire("BeforeAgent", prompt=f"Another hook's reason.\n{reason}") == {}
    output = gemini.fire("AfterAgent", stop_hook_active=False)
    assert list(output) == ["systemMessage"]
    assert "unsettled" in output["systemMessage"]
    gemini.fire("BeforeAgent", prompt="Try again.")
    assert gemini.fire("AfterAgent", stop_hook_active=False)["decision"] == "block"
    write_file(gemini, FIXED)
    assert gemini.fire("AfterAgent", stop_hook_active=False) == {}


async def reviewer_in(host, name):
    async with own_service(environment(host.project), host.project.root) as service:
        request, reviewer = await find_reviewer(host.project, service, name)
    assert request.seat.partition("@")[0] == reviewer.seat.provider
    return reviewer.seat.provider, reviewer.is_hosts_own


async def test_the_default_reviewer_is_another_vendor(world, host):
    for key in ("ANTHROPIC_API_KEY", "XAI_API_KEY", "GEMINI_API_KEY"):
        del world.env[key]
    world.stand_in("codex", "print('codex-cli 0.177.3')")
    host.mark(reviewer=None)
    assert await reviewer_in(host, "codex") == ("ollama", False)
    assert await reviewer_in(host, "gemini") == ("codex", False)
    world.write(".askllm.toml", 'providers = ["codex"]')
    assert await reviewer_in(host, "codex") == ("codex", True)
    (world.project / ".askllm.toml").unlink()
    for named in ({"reviewer": "codex"}, {"reviewer": None, "model": "gpt-6-sol"}):
        host.mark(**named)
        assert (await reviewer_in(host, "codex"))[0] == "codex"


@pytest.mark.usefixtures("ready_daemon")
def test_a_verdict_names_a_reviewer_that_askllm_chose(world, codex):
    world.env["ASK_LLM_PANEL"] = "codex,ollama"
    codex.mark(reviewer=None)
    assert "WARN [by ollama]" in context(codex.edit())
    status = json.loads(world.run("pair", "status", "--host", "codex", "--json").stdout)
    assert status["reviewer"].startswith("ollama")


@pytest.mark.usefixtures("ready_daemon")
def test_a_verdict_says_that_it_was_metered(world, codex):
    codex.mark(reviewer="claude@anthropic-api")
    assert "[metered]" in context(codex.edit())


def test_a_gemini_that_askllm_starts_fires_no_hook_even_in_github_actions(world, gemini):
    """There, of askllm's variables only this one reaches a hook."""
    kept = "{k: v for k, v in os.environ.items() if k.startswith('GEMINI_CLI_')}"
    world.stand_in("gemini", f"json.dump({kept}, open({str(world.home / 'env')!r}, 'w'))")
    world.run("ask", "--provider", "gemini", "Hello")
    gemini.mark()
    world.env |= json.loads((world.home / "env").read_text())
    assert write_file(gemini) == {}
    assert not gemini.project.state.exists()
