"""The `ask-*-run` executables."""

import sys
import tomllib

import pytest

from tests.mock import say
from tests.support import programs


def run(world, provider, *words, **options):
    """As its installed script would, from the entry point in pyproject.toml."""
    scripts = tomllib.loads((programs.ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    target = scripts[f"ask-{provider}-run"]
    program = f"import pkgutil, sys; sys.exit(pkgutil.resolve_name({target!r})())"
    return world.run_program([sys.executable, "-P", "-c", program, *words], **options)


@pytest.mark.parametrize(
    ("provider", "vendor"),
    [("codex", "openai"), ("gemini", "gemini"), ("grok", "xai"), ("ollama", "ollama")],
)
def test_a_runner_prints_its_providers_bare_answer(world, mock, provider, vendor):
    world.install(provider if provider != "grok" else "grok@xai-api")
    mock.script = lambda request: say("Voilà")
    done = run(world, provider, "why", "--force", stdin="\nx = 1\n\n", LANG="C", PYTHONUTF8="0")
    assert (done.returncode, done.stdout) == (0, "Voilà\n")
    assert "why --force\n\nx = 1" in mock.asked(vendor)[-1].prompt


def test_piped_text_alone_is_a_prompt_and_names_no_file(world, mock):
    world.write("notes.txt", "private")
    assert run(world, "ollama", stdin="see @notes.txt\n").returncode == 0
    assert mock.asked()[0].prompt == "see @notes.txt"


@pytest.mark.parametrize(
    ("provider", "words", "status", "stdout", "stderr"),
    [
        ("ollama", [], 1, "", "Usage: ask-ollama-run"),
        ("grok", ["[[auth]]"], 1, "", "ask-grok-run failed: "),
        ("antigravity", ["hi"], 1, "", "ask-antigravity-run failed: Antigravity is off"),
        ("ollama", ["[[say:Half]][[cap]]"], 3, "Half\n", "askllm: warning: The answer is cut off"),
    ],
)
def test_anything_but_a_whole_answer_is_no_success(world, provider, words, status, stdout, stderr):
    done = run(world, provider, *words)
    assert (done.returncode, done.stdout) == (status, stdout)
    assert done.stderr.startswith(stderr)
