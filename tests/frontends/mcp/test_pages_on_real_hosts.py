"""Real hosts give their model every page uncut."""

import json
import re

import pytest

from tests.mock import say
from tests.support.hosts import run_claude, run_codex
from tests.support.world import executable


def run_codex_with_a_strict_model(world):
    """Codex cuts the results of a model that it does not know the soonest."""
    return run_codex(world, "--model", "some-other-model")


def run_gemini(world):
    world.install("gemini")
    (command,) = executable("ask-llm-mcp")
    world.gemini_settings(mcpServers={"ask-llm": {"command": command, "trust": True}})
    argv = ["gemini", "--model", "gemini-3.8-flash", "--prompt", "Get a second opinion."]
    return world.run_program(argv, GEMINI_CLI_TRUST_WORKSPACE="true")


def response_in_fields(result):
    return json.loads(result[result.index("{") :])["response"]


def response_in_text(result):
    return json.loads(result)["output"].split("\n", 2)[2].removesuffix("\n</untrusted_context>")


@pytest.mark.parametrize(
    ("run", "vendor", "tool_name", "response_in", "lines"),
    [
        (run_claude, "anthropic", "mcp__ask-llm__{}".format, response_in_fields, 6000),
        (
            run_codex_with_a_strict_model,
            "openai",
            lambda tool: f"mcp__ask_llm/{tool.replace('-', '_')}",
            response_in_fields,
            2000,
        ),
        (run_gemini, "gemini", "mcp_ask-llm_{}".format, response_in_text, 4000),
    ],
    ids=["claude", "codex", "gemini"],
)
def test_every_page_reaches_the_hosts_model(
    world, mock, run, vendor, tool_name, response_in, lines
):
    # The plain half is the worst case for hosts that count characters.
    text = "".join(
        f'{n} 漢字 "🙂"\n' if n % 2000 < 500 else f"line {n:015}\n" for n in range(lines)
    )

    def script(request):
        if request.vendor == "ollama":
            return say(text)
        calls = [(tool_name("ask-llm"), {"provider": "ollama", "prompt": "hello"})]
        for result in request.tool_results:  # it does what each page tells it to
            if found := re.search(r"get-result with {.+?(job-\w+).+?page\W+(\d+)}", result):
                calls.append((tool_name("get-result"), {"jobId": found[1], "page": int(found[2])}))
        return (
            "".join(f"[[tool:{name} {json.dumps(given)}]]" for name, given in calls) + "[[say:ok]]"
        )

    mock.script = script
    done = run(world)
    results = mock.asked(vendor)[-1].tool_results
    assert len(results) >= 3, done
    assert text in "".join(map(response_in, results))
    assert len(mock.asked("ollama")) == 1
