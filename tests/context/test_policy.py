"""`.askllm.toml`"""

import json

import pytest

import askllm
from askllm.core.question import Question
from askllm.features.brainstorm.result import tally
from askllm.features.brainstorm.wording import brainstorm_text
from askllm.features.compare.wording import panel_text
from askllm.features.review.report import review_text
from tests.context.project import bodies, reasons
from tests.support.world import ASKLLM

CLIS = ("codex", "claude", "gemini", "grok", "agy", "cursor-agent", "agent")


@pytest.fixture
def started(world, mock):
    """Whatever but Ollama has been run or sent a request."""
    log = world.write(world.home / "started", "")
    for name in CLIS:
        world.script(name, f"#!/bin/sh\necho {name} >>{log}\n")
    return lambda: (
        log.read_text().split()
        + [request.path for request in mock.requests if not request.path.startswith("/api/")]
    )


async def test_no_tool_starts_a_provider_that_is_left_out(world, mock, started):
    world.write(".askllm.toml", 'providers = ["ollama"]')
    (world.project / "app").mkdir()
    async with world.serve() as server:
        for seat in ("codex", "claude", "gemini", "grok@grok-cli", "grok@xai-api"):
            result = await server.ask(seat, "hi", workspace="app")
            assert result.error_kind == "refused"
            assert ".askllm.toml allows ollama" in result.text
        named = await server.call("multi-llm", prompt="hi", providers=["codex", "ollama"])
        default = await server.call("multi-llm", prompt="hi")
        await server.call("ping")
        await server.call("diagnose")
    assert [seat.get("errorKind") for seat in named.fields["results"]] == ["refused", None]
    assert [seat["provider"] for seat in default.fields["results"]] == ["ollama"]
    assert "codex" in [entry["provider"] for entry in default.fields["skipped"]]
    assert started() == []


def test_no_command_does(project, world, started):
    world.write(".askllm.toml", 'providers = ["ollama"]')
    assert world.run("ask", "hi").stdout == "ok\n"
    assert world.run("ask", "-p", "codex", "hi").returncode == 1
    panel = world.run("compare", "hi", ASK_LLM_PANEL="codex,ollama")
    assert (panel.returncode, "- codex: codex may not be asked" in panel.stdout) == (0, True)
    for command in (["review", "-p", "codex"], ["doctor"], ["models"]):
        done = world.run(*command)
        assert ".askllm.toml" in done.stdout + done.stderr
    assert started() == []


async def test_the_receipt_says_sent_only_if_a_seat_answered(world):
    world.write(".askllm.toml", 'providers = ["ollama"]')
    world.write("a.py", "a = 1\n")
    async with world.connect() as llm:
        for seats, word in (("codex,grok", "[Prepared "), ("codex,ollama", "[Sent ")):
            panel = await llm.ask_many("Well?", providers=seats, files="a.py")
            review = await llm.review(providers=seats, files="a.py")
            assert word in panel_text(panel)
            assert word in brainstorm_text(tally(panel, routed=()))
            assert word in review_text(review)


async def test_no_workflow_can(world, mock, started):
    world.write(".askllm.toml", 'providers = ["grok@xai-api"]')
    async with world.connect() as llm:
        for seat in ({"provider": "codex"}, {"provider": "grok", "harness": "grok-cli"}):
            with pytest.raises(askllm.RefusedError):
                await llm.router.ask(Question(prompt="hi", workspace=world.project, **seat))
        with pytest.raises(askllm.RefusedError):
            await llm.ask("@.", provider="ollama")
        assert (started(), mock.requests) == ([], [])
        assert (await llm.ask("hi", provider="grok@xai-api")).text == "ok"


@pytest.mark.parametrize(
    "text",
    [
        'providers = ["ollama"',
        'provider = ["ollama"]',
        'providers = "ollama"',
        'providers = ["ollama", 1]',
        'providers = ["ollama", "codx"]',
        'providers = ["ollama, codex"]',
        '[providers.ollama]\nbase_url = "http://localhost"',
        'exclude = "private"',
        'exclude = ["!"]',
    ],
)
async def test_a_mistake_stops_every_call(world, mock, started, text):
    world.write(".askllm.toml", text)
    async with world.connect() as llm:
        for options in ({}, {"provider": "ollama"}):
            with pytest.raises(askllm.InvalidInputError, match=r"\.askllm\.toml"):
                await llm.ask("hi", **options)
        for options in ({}, {"providers": "ollama"}):
            with pytest.raises(askllm.InvalidInputError, match=r"\.askllm\.toml"):
                await llm.ask_many("hi", **options)
    assert (started(), mock.requests) == ([], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pattern", ["private/", "./private", "Private", r"private\a.py", "/pri*"])
async def test_exclude_holds_for_files_links_and_diffs(project, encoding, pattern):
    rules = f"# café\r\nexclude = ['{pattern}']\r\n".encode(encoding)
    project.commit({".askllm.toml": rules, "private/a.py": "secret plan\n" * 9, "b.py": "b\n"})
    (project.root / "link").symlink_to("private/a.py")
    found = await project.collect("private/a.py", "link", "b.py")
    assert reasons(found) == {"private/a.py": "excluded", "link": "excluded"}
    (project.root / "link").unlink()
    project.git("mv", "private/a.py", "public.py")
    assert reasons(await project.collect(diff="working")) == {"public.py": "excluded"}


def test_patterns_with_accents_hold_in_an_ascii_locale(world):
    world.write(".askllm.toml", 'exclude = ["données/"]')
    world.write(".gitignore", "été.txt")
    for name in ("données/a.txt", "été.txt", "b.py"):
        world.write(name, "x\n")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = world.run("ask", "-p", "ollama", "-f", ".", "--json", "Well?", **ascii_only)
    context = json.loads(done.stdout)["context"]
    assert [entry["path"] for entry in context["sent"]] == [".askllm.toml", ".gitignore", "b.py"]
    assert {entry["reason"] for entry in context["omitted"]} == {"excluded", "ignored"}


async def test_a_subfolders_file_narrows_further(project, world, mock):
    project.write({".askllm.toml": 'exclude = ["*.csv"]\nproviders = ["grok", "ollama", "theirs"]'})
    project.write({"app/.askllm.toml": 'exclude = ["*.sql", "!*.csv"]\nproviders = ["ollama"]'})
    project.write(dict.fromkeys(["a.sql", "app/a.sql", "app/a.csv", "app/a.py"], "x\n"))
    assert list(bodies(await project.collect("**/a.*"))) == ["a.sql", "app/a.py"]
    async with world.connect() as llm:
        await llm.ask_many("@**/a.*", providers="grok@xai-api,ollama")
    assert {r.vendor: "app/a.py" in r.text for r in mock.asked()} == {"xai": False, "ollama": True}


SAMPLE_ARGUMENTS = {"provider": "codex", "model": "gpt-6-sol", "prompt": "hi"}


@pytest.mark.parametrize("view", [None, "codex", "claude", "gemini", "grok", "antigravity"])
async def test_every_tool_that_takes_a_prompt_obeys_the_hosts_root(world, started, view):
    root = world.write(world.home / "root/.askllm.toml", 'providers = ["ollama"]').parent
    argv = [*ASKLLM, "serve", *(["--provider", view] if view else [])]
    async with world.serve(argv, capabilities={"roots": {}}) as server:
        server.answers["roots/list"] = {"roots": [{"uri": root.as_uri()}]}
        results = {}
        for name, tool in server.tools.items():
            required = tool["inputSchema"].get("required", [])
            if "prompt" in required:
                results[name] = await server.call(
                    name, **{k: SAMPLE_ARGUMENTS[k] for k in required}
                )
    assert results
    assert [name for name in results if "may not be asked" not in results[name].text] == []
    assert started() == []
