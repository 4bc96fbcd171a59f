"""Claude Code keeps to the user's choices of key, gateway and trusted folders."""

import json

import pytest

import askllm
from tests.support.logins import sign_in_with_made_up_plans

KEY = "made-up-key-0123456789abcdefghijklmn"


def save(world, path, **content):
    world.write(path, json.dumps(content))


async def ask(world, prompt="hello", **env):
    async with world.connect(**env) as llm:
        return await llm.ask(prompt, provider="claude")


@pytest.mark.parametrize("folder", ["", ".claude"])
@pytest.mark.parametrize(("choice", "billed"), [("rejected", ""), ("approved", KEY)])
async def test_a_key_is_billed_unless_the_user_declined_it(world, vendors, choice, billed, folder):
    sign_in_with_made_up_plans(world)
    save(world, world.home / folder / ".claude.json", customApiKeyResponses={choice: [KEY[-20:]]})
    env = {"CLAUDE_CONFIG_DIR": str(world.home / folder)} if folder else {}
    await ask(world, ANTHROPIC_API_KEY=KEY, **env)
    assert [request.header("x-api-key") for request in vendors.asked()] == [billed]


@pytest.mark.parametrize("owner", ["user", "trusted project", "untrusted project"])
async def test_a_declined_key_in_the_settings_is_not_billed(world, vendors, owner):
    sign_in_with_made_up_plans(world)
    trust = {str(world.project): {"hasTrustDialogAccepted": owner == "trusted project"}}
    declined = {"rejected": [KEY[-20:]]}
    save(world, world.home / ".claude.json", customApiKeyResponses=declined, projects=trust)
    path = (
        world.home / ".claude/settings.json" if owner == "user" else ".claude/settings.local.json"
    )
    save(world, path, env={"ANTHROPIC_API_KEY": KEY})
    await ask(world)
    assert [request.header("x-api-key") for request in vendors.asked()] == [""]


async def test_a_declined_key_is_named_when_there_is_no_login(world, vendors):
    save(world, world.home / ".claude.json", customApiKeyResponses={"rejected": [KEY[-20:]]})
    with pytest.raises(askllm.AskError, match="allow your ANTHROPIC_API_KEY"):
        await ask(world, ANTHROPIC_API_KEY=KEY)
    assert not vendors.asked()


@pytest.mark.parametrize("owner", ["user", "trusted project"])
async def test_a_gateway_in_the_settings_gets_the_prompt(world, mock, vendors, owner):
    sign_in_with_made_up_plans(world)
    trust = {str(world.project): {"hasTrustDialogAccepted": True}}
    save(world, world.home / ".claude.json", projects=trust)
    path = (world.home if owner == "user" else world.project) / ".claude/settings.json"
    save(world, path, env={"ANTHROPIC_BASE_URL": mock.url}, apiKeyHelper=f"echo {KEY}")
    await ask(world)
    assert [request.header("x-api-key") for request in mock.asked()] == [KEY]
    assert not vendors.asked()


@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX"])
async def test_a_cloud_in_the_settings_gets_the_prompt(world, mock, vendors, cloud):
    sign_in_with_made_up_plans(world)
    env = {f"CLAUDE_CODE_USE_{cloud}": "1", f"CLAUDE_CODE_SKIP_{cloud}_AUTH": "1"}
    env |= {f"ANTHROPIC_{cloud}_BASE_URL": mock.url, "ANTHROPIC_VERTEX_PROJECT_ID": "made-up"}
    env |= {"AWS_REGION": "us-east-1", "CLOUD_ML_REGION": "us-east5"}
    save(world, world.home / ".claude/settings.json", env=env)
    with pytest.raises(askllm.AskError) as raised:  # the mock has no model at those paths
        await ask(world, "the question")
    assert raised.value.kind == "model"
    assert any("the question" in request.text for request in mock.requests)
    assert not vendors.asked()


async def test_an_untrusted_project_cannot_redirect_the_login(world, mock, vendors):
    sign_in_with_made_up_plans(world)
    save(world, ".claude/settings.local.json", env={"ANTHROPIC_BASE_URL": mock.url})
    with pytest.raises(askllm.AskError, match="sets ANTHROPIC_BASE_URL"):
        await ask(world)
    assert not mock.requests + vendors.requests


@pytest.mark.parametrize("name", ["apiKeyHelper", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
async def test_an_untrusted_projects_account_is_neither_used_nor_passed_over(world, vendors, name):
    sign_in_with_made_up_plans(world)
    marker = world.home / "ran"
    helper = {name: f"touch {marker}; echo {KEY}"}
    save(
        world, ".claude/settings.json", **helper if name == "apiKeyHelper" else {"env": {name: KEY}}
    )
    with pytest.raises(askllm.RefusedError, match=f"settings.json sets {name}"):
        await ask(world)
    assert not vendors.requests
    assert not marker.exists()


async def test_a_key_helper_is_found_on_the_login_shells_path(world, mock, vendors, login_shell):
    sign_in_with_made_up_plans(world)
    path = world.home / ".claude/settings.json"
    save(world, path, env={"ANTHROPIC_BASE_URL": mock.url}, apiKeyHelper=f"print-token {KEY}")
    await ask(world, **login_shell)
    assert [request.header("x-api-key") for request in mock.asked()] == [KEY]


@pytest.mark.parametrize("rule", ["Read(./private.txt)", "Read(/private.txt)"])
async def test_an_untrusted_project_can_forbid_but_not_run_anything(world, vendors, rule):
    sign_in_with_made_up_plans(world)
    private, marker = world.write("private.txt", "not for models"), world.home / "ran"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]}
    settings = {"hooks": hooks, "permissions": {"deny": [rule]}}
    save(world, ".claude/settings.json", **settings)
    prompt = f"[[tool:Read {json.dumps({'file_path': str(private)})}]]"
    answer = await ask(world, prompt, ASK_LLM_BROWSE="native")
    assert "denied" in answer.text
    assert not marker.exists()


async def test_an_editors_terminal_may_ask_claude_with_an_effort(world, vendors):
    sign_in_with_made_up_plans(world)
    async with world.connect(CLAUDECODE="1", CLAUDE_CODE_EFFORT_LEVEL="max") as llm:
        await llm.ask("hello", provider="claude", effort="low")
    assert [request.body["output_config"]["effort"] for request in vendors.asked()] == ["low"]


async def test_claude_is_refused_in_a_session_of_claude_code(world, vendors):
    with pytest.raises(askllm.AskError, match="no second opinion"):
        await ask(world, CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="made-up")
