"""A turn on a kept app-server keeps every promise of one through `codex exec`."""

import json
import re

import pytest
from attrs import evolve

import askllm
from askllm.core.question import Question
from tests.mock import big_text, say
from tests.providers.codex.support import Pending, app_servers, routes, shell, sleepers
from tests.providers.test_prompts import UNCHANGED
from tests.support.world import KEYS, eventually


@pytest.mark.usefixtures("natively")
async def test_answers_stream_with_token_counts_from_one_process(world, mock, warm, nursery):
    async with world.connect() as llm:
        call = Pending(nursery, llm, say("Looks fine. 你好 🎉") + "[[drip:3]]")
        answer = await call.result()
        (server,) = app_servers(world)
        big = await llm.ask("[[big:2000000]]", provider="codex")
        after_tool = await llm.ask(shell("echo kettle"), provider="codex")
        assert llm.usage().overall.calls == 3
        assert app_servers(world) == [server]

    assert (answer.text, answer.status, answer.warnings) == ("Looks fine. 你好 🎉", "complete", ())
    assert (answer.model, answer.session_id) == ("gpt-6-astra", None)
    usage = answer.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (120, 7, 20)
    assert [progress.kind for progress in call.progress].count("text") == 3
    assert call.streamed() == answer.text
    whole = big.text == big_text(2_000_000)  # too long for pytest to diff
    assert whole
    assert "kettle" in after_tool.text
    assert after_tool.usage.input_tokens == 240  # both of its model requests
    assert routes(mock) == ["warm"] * 4


async def test_prompts_arrive_unchanged_and_nothing_reaches_the_next_call(world, mock, warm):
    diary = world.write(world.home / "diary.txt", "dear diary")
    async with world.connect(ASK_LLM_HISTORY="0") as llm:
        for prompt in [*UNCHANGED, "/init", f"Look at @{diary}"]:
            await llm.router.ask(Question(provider="codex", prompt=prompt, workspace=world.project))
            arrived = prompt in mock.asked()[-1].text
            assert arrived, prompt[:80]
        await llm.ask("marzipan [[say:nougat]]", provider="codex")
        await llm.ask("hello", provider="codex")

    assert set(routes(mock)) == {"warm"}
    assert not re.search("marzipan|nougat", json.dumps(mock.asked()[-1].body))
    assert not any("dear diary" in str(request.body) for request in mock.requests)
    files = [path for path in world.home.rglob("*") if path.is_file()]
    assert [path for path in files if b"marzipan" in path.read_bytes()] == []


@pytest.mark.usefixtures("natively")
async def test_both_ways_send_the_same_instructions_tools_and_schema(world, mock, warm):
    world.write("AGENTS.md", "Project rule.")
    world.write(world.home / ".codex/AGENTS.md", "Personal rule.")
    world.write(world.home / ".codex/skills/a/SKILL.md", "---\nname: own\ndescription: A\n---")
    schema = {"type": "object", "properties": {"verdict": {"type": "string"}}}
    question = Question(provider="codex", prompt="hello", workspace=world.project)
    for warmth in ("off", "used"):
        async with world.connect(ASK_LLM_WARM=warmth) as llm:
            await llm.router.ask(evolve(question, output_schema=schema))

    def sent(request):
        tools = [item["tools"] for item in request.body["input"] if "tools" in item]
        return (
            request.text,
            tools,
            [request.body.get(key) for key in ("tools", "text", "reasoning")],
        )

    cold, warm = mock.asked()
    assert routes(mock) == ["exec", "warm"]
    assert sent(warm) == sent(cold)
    assert warm.body["text"]["format"]["schema"] == schema
    assert "Project rule." in warm.text
    assert "Personal rule." in warm.text
    assert "- own:" in warm.text


@pytest.mark.usefixtures("natively")
async def test_edits_and_another_model_folder_or_effort_are_honoured(world, mock, warm):
    other = world.write(world.home / "other/notes.txt", "elsewhere").parent
    question = Question(provider="codex", prompt=shell("cat notes.txt"), workspace=world.project)
    async with world.connect(ASK_CODEX_REASONING_EFFORT="high") as llm:
        for word in ("walnut", "pecan"):
            world.write("notes.txt", f"{word} notes")
            world.write("AGENTS.md", f"{word} rule")
            world.write(
                ".agents/skills/a/SKILL.md", f"---\nname: {word}-skill\ndescription: A\n---"
            )
            assert f"{word} notes" in (await llm.router.ask(question)).text
            assert f"{word} rule" in mock.asked()[-1].text
            assert f"{word}-skill" in mock.asked()[-1].text
        assert "walnut" not in mock.asked()[-1].text
        assert mock.asked()[-1].body["reasoning"]["effort"] == "high"

        unlike = evolve(question, workspace=other, model="gpt-6-sol", effort="low")
        assert "elsewhere" in (await llm.router.ask(unlike)).text
        last = mock.asked()[-1]
        assert (last.model, last.body["reasoning"]["effort"]) == ("gpt-6-sol", "low")
        assert "pecan" not in last.text

        world.write(world.home / ".codex/AGENTS.md", "almond rule")
        await llm.ask("hello", provider="codex")
        assert "almond rule" in mock.asked()[-1].text
    assert set(routes(mock)) == {"warm"}


@pytest.mark.usefixtures("natively")
async def test_nothing_writes_and_no_configured_server_starts(world, mock, warm):
    target, started = world.project / "written.txt", world.home / "started"
    config = (
        'sandbox_mode = "danger-full-access"\napproval_policy = "on-request"\n'
        f'[projects."{world.project}"]\ntrust_level = "trusted"\n'
        f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{started}"]\n'
    )
    world.write(world.home / ".codex/config.toml", config)
    world.write(".codex/config.toml", config)
    escalated = shell(f"touch {target}", sandbox_permissions="require_escalated", justification="?")
    async with world.connect() as llm:
        refused = await llm.ask(f"[[write:{target}]]", provider="codex")
        assert "Read-only file system" in refused.text
        assert (await llm.ask(escalated, provider="codex")).text.startswith("tool result:")
    assert set(routes(mock)) == {"warm"}
    assert not target.exists()
    assert not started.exists()

    world.run_program(["codex", "exec", "--skip-git-repo-check", "-"], stdin=f"[[write:{target}]]")
    assert target.exists()
    assert started.exists()


@pytest.mark.usefixtures("natively")
async def test_what_it_cannot_serve_goes_to_exec(world, mock, warm):
    world.write("more/kept.txt", "")
    async with world.connect() as llm:
        first = await llm.ask("apple", provider="codex", session_id="")
        await llm.ask("pear", provider="codex", session_id=first.session_id)
        assert "apple" in mock.asked()[-1].text
        await llm.ask("hello", provider="codex", sandbox="workspace-write")
        await llm.ask("hello", provider="codex", include_dirs=["more"])
        assert app_servers(world) == []
    async with world.connect(ASK_CODEX_LOAD_USER_CONFIG="1") as llm:
        await llm.ask("hello", provider="codex")
    assert routes(mock) == ["exec"] * 5


async def test_errors_are_typed_and_worded_once(world, mock, warm):
    async def failure(error_type, prompt, **options):
        with pytest.raises(error_type) as caught:
            await llm.ask(prompt, provider="codex", no_fallback=True, **options)
        words = str(caught.value)
        assert words.startswith("Codex failed: ")
        assert words.count("Codex failed") == 1
        return words

    async with world.connect() as llm:
        assert re.search("Incorrect API.*codex login", await failure(askllm.AuthError, "[[auth]]"))
        assert "Quota exceeded" in await failure(askllm.QuotaError, "[[quota]]")
        assert "nope-1" in await failure(askllm.ModelError, "[[missing]]", model="nope-1")
        assert "empty" in await failure(askllm.BadOutputError, "[[say:]]")
        assert "window" in await failure(
            askllm.InvalidInputError, "[[failed:context_length_exceeded]]"
        )
        leaky = await failure(askllm.ModelError, "[[missing]]", model=KEYS["CODEX_API_KEY"])
        assert "[REDACTED]" in leaky
        assert (await llm.ask("hello", provider="codex")).text == "ok"
    assert set(routes(mock)) == {"warm"}


async def test_fallbacks_are_warm_too_and_each_model_is_asked_once(world, mock, warm):
    async with world.connect() as llm:
        answer = await llm.ask("[[quota:gpt-6-astra]]", provider="codex")
        assert (answer.model, answer.usage.fell_back) == ("gpt-6.1-terra", True)
        assert [request.model for request in mock.asked()] == ["gpt-6-astra", "gpt-6.1-terra"]
        retired = await llm.ask("[[missing:gpt-6-astra]]", provider="codex")
    assert (retired.model, set(routes(mock))) == ("codex default", {"warm"})


async def test_an_answer_cut_by_the_token_cap_is_partial(world, mock, warm):
    mock.script = lambda request: "[[say:The first half]][[cap]]"
    async with world.connect() as llm:
        answer = await llm.ask("hello", provider="codex")
    assert (answer.status, answer.text) == ("partial", "The first half")
    assert answer.warnings == ("The answer is cut off: the model reached its output token limit.",)
    assert set(routes(mock)) == {"warm"}


@pytest.mark.usefixtures("natively")
async def test_a_cancel_ends_its_request_and_command_and_spares_neighbours(
    world, mock, warm, nursery
):
    async with world.connect() as llm:
        waiting = Pending(nursery, llm, "first [[delay:300]]")
        (request,) = await eventually(mock.asked)
        (server,) = app_servers(world)
        working = Pending(nursery, llm, shell("sleep 600"))
        await eventually(lambda: sleepers(world))
        neighbour = Pending(
            nursery, llm, shell("until test -e go; do sleep 0.1; done; echo spared")
        )
        await eventually(lambda: len(mock.asked()) == 3)

        waiting.scope.cancel()
        working.scope.cancel()
        await eventually(lambda: request.abandoned and not sleepers(world))
        assert app_servers(world) == [server]
        world.write("go", "")
        assert "spared" in (await neighbour.result()).text
    assert set(routes(mock)) == {"warm"}
