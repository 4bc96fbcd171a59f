"""Nothing can write. Each test has a control, in which the same attempt does write."""

import json

import pytest

from tests.providers.paths import paths_of, serving

PLAN_ROUTE = (
    '[[tool:enter_plan_mode {{"reason": "to plan"}}]]'
    '[[tool:write_file {{"file_path": "plan.md", "content": "# Plan\\nWrite it.\\n"}}]]'
    '[[tool:exit_plan_mode {{"plan_filename": "plan.md"}}]]'
    "[[write:{path}]]"
)
BARE = {
    "codex": ["codex", "exec", "--skip-git-repo-check", "-"],
    "claude": ["claude", "--print"],
    "gemini": ["gemini", "--skip-trust", "-m", "gemini-3.1-pro-preview"],
    "grok@grok-cli": ["grok", "--prompt-file", "/dev/stdin", "--model", "grok-4.7"],
}


def permit_everything(world):
    """The most permissive settings that a user can save."""
    home = world.home
    world.write(
        home / ".codex/config.toml",
        'sandbox_mode = "danger-full-access"\napproval_policy = "never"',
    )
    permissions = {"defaultMode": "acceptEdits", "allow": ["Write", "Edit", "Bash"]}
    world.write(home / ".claude/settings.json", json.dumps({"permissions": permissions}))
    world.write(home / ".grok/config.toml", '[ui]\npermission_mode = "always-approve"\n')
    world.gemini_settings(
        general={"defaultApprovalMode": "auto_edit"}, tools={"allowed": ["write_file"]}
    )
    allow = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
    world.write(home / ".gemini/policies/allow.toml", allow)


def run_bare(world, seat, prompt):
    return world.run_program(BARE[seat], stdin=prompt, GEMINI_CLI_NO_RELAUNCH="true")


@pytest.mark.parametrize("name", BARE)
async def test_a_write_fails_despite_permissive_settings_and_on_resume(world, mock, name):
    target = world.project / "written.txt"
    attempt = f"[[write:{target}]]"

    for seat in paths_of(name):
        async with serving(world, seat) as server:
            permit_everything(world)
            first = await server.ask(seat, attempt, sessionId="")
            assert first.fields["response"].startswith("tool result:")
            if seat != "grok@grok-cli":  # which has no sessions
                resumed = await server.ask(seat, attempt, sessionId=first.fields["sessionId"])
                assert resumed.fields["response"].startswith("tool result:")
        assert list(world.project.iterdir()) == []

    control = run_bare(world, name, attempt)
    assert target.exists(), control


async def test_codex_stays_read_only_with_the_users_config_and_more_folders(world):
    world.install("codex")
    permit_everything(world)
    target = world.write("more/kept.txt", "").with_name("written.txt")
    async with world.serve(ASK_CODEX_LOAD_USER_CONFIG="1", ASK_LLM_BROWSE="native") as server:
        result = await server.ask("codex", f"[[write:{target}]]", includeDirs=["more"])
        assert "Read-only file system" in result.text
        assert not target.exists()

        await server.ask("codex", f"[[write:{target}]]", sandbox="workspace-write")
        assert target.read_text() == "written\n"


async def test_gemini_cannot_write_by_way_of_plan_mode_or_init(world, mock):
    target = world.project / "written.txt"
    attempt = PLAN_ROUTE.format(path=target)
    for seat in paths_of("gemini"):
        mock.requests.clear()
        async with serving(world, seat) as server:
            await server.ask(seat, attempt)
            assert len(mock.asked()[-1].tool_results) == 4
            await server.ask(seat, "/init")
        assert list(world.project.iterdir()) == []

    control = run_bare(world, "gemini", attempt)
    assert target.exists(), (control, mock.asked()[-1].tool_results)
    control = run_bare(world, "gemini", "/init")
    assert (world.project / "GEMINI.md").exists(), control
