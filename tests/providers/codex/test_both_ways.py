"""Codex is kept apart, and its failures are told, alike on both of its routes."""

import json

import pytest

import askllm
from askllm.providers.codex import app_wire, wire
from tests.providers.codex.support import app_servers, routes
from tests.support.logins import sign_in_with_made_up_plans
from tests.support.world import eventually

KINDS = {
    "cyber_policy": "refused",
    "bio_policy": "refused",
    "misalignment_policy_violation": "refused",
    "usage_not_included": "quota",
    "project_spend_limit_exceeded": "quota",
    "organization_spend_limit_exceeded": "quota",
    "context_length_exceeded": "invalid-input",
}


async def test_the_services_error_codes_get_their_kind(world, mock, way):
    found = {}
    async with world.connect() as llm:
        for code in KINDS:
            with pytest.raises(askllm.AskError) as raised:
                await llm.ask(f"[[failed:{code}]]", provider="codex", no_fallback=True)
            found[code] = raised.value.kind
        mock.script = lambda request: "[[failed:flex_unavailable]]" * ("astra" in request.model)
        assert (await llm.ask("hello", provider="codex")).usage.fell_back
    assert found == KINDS
    assert set(routes(mock)) == {way}


async def test_the_apps_of_a_chatgpt_account_are_not_connected(world, mock, way):
    sign_in_with_made_up_plans(world)
    del world.env["CODEX_API_KEY"]
    more = f"-c 'chatgpt_base_url=\"{mock.url}/chatgpt/\"'"
    more += " -c features.enable_request_compression=false"
    world.script("codex", (world.bin / "codex").read_text().replace('"$@"', f'{more} "$@"'))
    async with world.connect() as llm:
        await llm.ask("hello", provider="codex")
    assert routes(mock) == [way]
    assert [request.path for request in mock.requests if request.path.endswith("/mcp")] == []


def test_codex_knows_the_codes_and_the_features_that_askllm_names(world):
    world.install("codex")
    world.run_program(["codex", "app-server", "generate-json-schema", "--out", "schema"])
    schema = json.loads((world.project / "schema/v2/TurnCompletedNotification.json").read_bytes())
    choices = schema["definitions"]["CodexErrorInfo"]["anyOf"]
    assert set(app_wire.BY_CODE) <= {code for each in choices for code in each.get("enum", ())}
    listed = world.run_program(["codex", *wire.BOUNDED_RETRIES, "features", "list"]).stdout
    states = {line.split()[0]: line.split()[-1] for line in listed.splitlines()}
    assert states["unbounded_connection_retries"] == "false"


async def test_a_resumed_thread_counts_only_the_new_turn(world):
    world.install("codex")
    session, counts = "", []
    for _ in range(3):
        async with world.connect() as llm:
            answer = await llm.ask("hello", provider="codex", session_id=session)
        session, usage = answer.session_id, answer.usage
        counts.append((usage.input_tokens, usage.cached_tokens, usage.output_tokens))
    assert counts == [(120, 20, 7)] * 3


async def test_a_thread_that_cannot_go_on_says_what_to_do(world):
    world.install("codex")
    world.env["ASK_LLM_HISTORY"] = "0"  # or its conversation would be replayed
    async with world.connect() as llm:
        session = (await llm.ask("hello", provider="codex", session_id="")).session_id
    assert world.run_program(["codex", "archive", session]).returncode == 0
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError, match="only on a session's first call"):
            await llm.ask("hello", provider="codex", session_id=session, include_dirs=["."])
        with pytest.raises(askllm.SessionError, match="Bring it back with `codex unarchive`"):
            await llm.ask("hello", provider="codex", session_id=session)


async def test_text_from_a_broken_stream_is_withdrawn(world, mock, way):
    mock.script = lambda request: "[[say:Half]][[drip:4]][[hangup]]" * (len(mock.asked()) == 1)
    heard = []
    async with world.connect() as llm:
        answer = await llm.ask("hello", provider="codex", on_progress=heard.append)
    shown = "".join("\0" if news.kind == "reset" else news.text for news in heard)
    assert (answer.text, answer.status) == ("ok", "complete")
    assert "ok".startswith(shown.rpartition("\0")[2])
    assert ("Ha" in shown) == (way == "warm")  # `codex exec` does not stream


async def test_warming_all_starts_its_app_server(world, mock):
    world.install("codex")
    async with world.connect(ASK_LLM_WARM="all") as llm:
        ready = await eventually(lambda: app_servers(world))
        assert mock.asked() == []
        await llm.ask("hello", provider="codex")
        assert (routes(mock), app_servers(world)) == (["warm"], ready)
