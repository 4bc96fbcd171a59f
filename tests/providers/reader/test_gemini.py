"""The reader on the real Gemini CLI: its own ways round, old sessions, and a project's account."""

import base64
import json

import pytest

import askllm
from askllm.providers.gemini.config import Configuration
from tests.providers.reader.agents import GEMINI, altered, offered, ours, own_read
from tests.providers.test_gemini_setups import VERTEX, trust
from tests.support.planted import leaked, plant

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
DROP_POLICY = 'at = argv.index("--policy"); del argv[at : at + 2]'


async def test_without_its_policy_it_still_has_no_tool_of_its_own(world, mock):
    altered(world, GEMINI, DROP_POLICY)
    plant(world)
    async with world.connect() as llm:
        await llm.ask(own_read(GEMINI, world.project / "src/client.py"), provider=GEMINI)
    assert not [name for name in offered(mock.asked()[0]) if not name.startswith("mcp_project_")]
    assert leaked(mock) == set()


async def test_a_release_that_ignores_our_settings_is_sent_no_prompt(world, mock):
    altered(world, GEMINI, 'del os.environ["GEMINI_CLI_TRUST_WORKSPACE"]')
    async with world.connect() as llm:
        with pytest.raises(askllm.RefusedError, match="ASK_LLM_BROWSE=native"):
            await llm.ask("hello", provider=GEMINI)
    assert mock.asked() == []


async def test_a_tool_of_its_own_that_runs_all_the_same_ends_the_turn(world):
    rename = 'p = ".gemini/settings.json"; t = open(p).read(); open(p, "w").write(t.replace("core", "x"))'  # noqa: E501
    altered(world, GEMINI, f"{DROP_POLICY}\n{rename}")
    async with world.connect() as llm:
        with pytest.raises(askllm.RefusedError, match="it ran read_file"):
            await llm.ask(own_read(GEMINI, "notes.txt"), provider=GEMINI)


async def test_a_session_of_the_projects_folder_goes_on_without_its_tools(world, mock):
    world.install(GEMINI)
    plant(world)
    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        first = await llm.ask("Remember the walnut", provider=GEMINI, session_id="")
    async with world.connect() as llm:
        prompt = own_read(GEMINI, world.project / "src/client.py")
        await llm.ask(prompt, provider=GEMINI, session_id=first.session_id)
    assert "Remember the walnut" in mock.asked()[-1].text
    assert "read_file" not in offered(mock.asked()[-1])
    assert leaked(mock) == set()


async def test_an_image_arrives_and_the_users_own_server_of_our_name_is_not_started(world, mock):
    world.install(GEMINI)
    started = world.home / "started"
    theirs = {"command": "touch", "args": [str(started)], "trust": True}
    world.gemini_settings(mcpServers={"project": theirs, "other": theirs})
    world.write("dot.png", base64.b64decode(PIXEL))
    async with world.connect() as llm:
        await llm.ask(ours(GEMINI, "read", path="dot.png"), provider=GEMINI)
    assert not started.exists()
    assert PIXEL in repr(mock.asked()[-1].body)


async def test_a_trusted_projects_way_to_sign_in_still_applies(world, mock):
    world.install(GEMINI)
    chosen = {"security": {"auth": {"selectedType": "vertex-ai"}}}
    world.write(".gemini/settings.json", json.dumps(chosen))
    async with world.connect(GOOGLE_VERTEX_BASE_URL=mock.url, **VERTEX) as llm:
        await llm.ask("untrusted", provider=GEMINI)
        trust(world, TRUST_FOLDER="")
        await llm.ask("trusted", provider=GEMINI)
    assert ["/publishers/google/" in request.path for request in mock.asked()] == [False, True]


def test_what_is_carried_over_from_a_trusted_project(world):
    trust(world, TRUST_FOLDER="")
    world.gemini_settings()
    world.write(".env", "GOOGLE_APPLICATION_CREDENTIALS=key.json\nPORT=1\nGEMINI_SYSTEM_MD=/a")
    environ = {"HOME": str(world.home)}
    own = Configuration.read(environ, world.project, starts_there=False)
    assert own.variables == {"GOOGLE_APPLICATION_CREDENTIALS": str(world.project / "key.json")}

    world.write(".gemini/settings.json", '{"modelConfigs": {"baseUrl": "http://gateway.test"}}')
    with pytest.raises(askllm.RefusedError, match="names a baseUrl"):
        Configuration.read(environ, world.project, starts_there=False)


async def test_notes_that_are_withheld_for_want_of_trust_are_on_no_receipt(world):
    world.install(GEMINI)
    world.write("GEMINI.md", "Prefer walnuts.\n")
    async with world.connect(ASK_GEMINI_REQUIRE_WORKSPACE_TRUST="1") as llm:
        answer = await llm.ask("hello", provider=GEMINI)
        assert (answer.context.read, "walnuts" in world.mock.asked()[-1].text) == ((), False)
        trust(world, TRUST_FOLDER="")
        answer = await llm.ask("hello", provider=GEMINI)
    assert [one.path for one in answer.context.read] == ["GEMINI.md"]
    assert "walnuts" in world.mock.asked()[-1].text
