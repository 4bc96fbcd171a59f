"""Each of the Node reference's seven servers, beside ours."""

import copy
import json
import re

import pytest

from askllm.providers.base import UUID
from tests.mock import say
from tests.parity import differences as d
from tests.parity.reference import serve_reference
from tests.support.servers import SERVERS, entry_point
from tests.support.stand_ins import install_agy, install_cursor

ASK = {"prompt": "[[say:Use a lock.]]"}
EDIT = {"file": "a.py", "startLine": 1, "oldCode": "x = 1", "newCode": "x = 2", "description": None}
BLOCK = "**FILE: a.py:1**\n```\nOLD:\nx = 1\nNEW:\nx = 2\n```"
CURSOR = ASK | {"provider": "grok", "model": "grok-4.7-high"}
ALONE = d.response_is_the_answer_alone
CODEX = (ALONE, d.codex_names_its_model)
EPHEMERAL = d.no_id_that_cannot_be_resumed
HELLO = ("ping", {"message": "Hello"})
# The reference's defaults, which agy has since retired.
AGY_MODELS = ["gemini-3.1-pro", "gemini-3.5-flash"]
AGY_SETTINGS = {
    "ASK_ANTIGRAVITY_ALLOW_UNISOLATED": "1",
    "ASK_ANTIGRAVITY_MODEL": AGY_MODELS[0],
    "ASK_ANTIGRAVITY_FALLBACK_MODEL": AGY_MODELS[1],
    "ASK_ANTIGRAVITY_EFFORT": "high",
}

# (tool, arguments, the differences that apply)
CALLS = {
    "ask-llm-mcp": [
        ("ask-llm", ASK | {"provider": "codex"}, *CODEX, EPHEMERAL),
        ("ask-llm", ASK | {"provider": "claude"}),
        ("ask-llm", ASK | {"provider": "grok", "reasoningEffort": "low"}, ALONE),
        ("ask-llm", ASK | {"provider": "ollama", "sessionId": ""}, ALONE, d.one_id_line),
        ("ask-llm", ASK | {"provider": "antigravity"}),
        ("ask-llm", {"provider": "ollama", "prompt": "[[auth]]"}),
        ("ask-llm", {"provider": "ollama"}),
        ("ask-nobody", {}),
        ("multi-llm", {"prompt": "hi", "providers": ["codex", "ollama"]}, *CODEX, EPHEMERAL),
        (
            "multi-llm",
            {"prompt": "[[auth]]", "providers": ["grok"]},
            d.nothing_answered_is_an_error,
        ),
        ("ask-cursor-agent", CURSOR, ALONE, d.cursor_counts_tokens),
        ("ask-cursor-agent", CURSOR | {"provider": "codex"}),
        (*HELLO, d.ping_ends_in_our_own_words),
        ("diagnose", {}, d.diagnose_has_our_own_checks),
    ],
    "ask-gemini-mcp": [
        ("ask-gemini", ASK, ALONE),
        ("ask-gemini-edit", {"prompt": say(BLOCK)}, d.edits_have_our_own_prose),
        ("fetch-chunk", {"cacheKey": "0123abcd", "chunkIndex": 0}),
        ("ping", {}),
    ],
    "ask-codex-mcp": [
        ("ask-codex", ASK | {"sessionId": "", "model": "gpt-6-sol"}, *CODEX),
        ("ask-codex", ASK | {"includeDirs": ["../home"]}, d.a_refused_folder_is_no_schema_error),
        (
            "ask-codex-edit",
            {"prompt": say(json.dumps({"edits": [EDIT]})), "sessionId": ""},
            d.edits_have_our_own_prose,
        ),
        ("ping", {}),
    ],
    "ask-claude-mcp": [
        ("ask-claude", ASK | {"model": "sonnet"}),
        ("ask-claude", {"prompt": " "}),
        (*HELLO, d.ping_ends_in_our_own_words),
    ],
    "ask-grok-mcp": [("ask-grok", ASK, ALONE), ("ask-grok", {"prompt": "[[quota]]"}), HELLO],
    "ask-ollama-mcp": [
        ("ask-ollama", ASK | {"model": "llama4:8b"}, ALONE),
        ("ask-ollama", ASK | {"model": "unpulled"}),
        ("ping", {}),
        HELLO,
    ],
    "ask-antigravity-mcp": [
        ("ask-antigravity", ASK),
        ("ask-antigravity", {"prompt": "[[quota:pro]]"}),
        (*HELLO, d.ping_ends_in_our_own_words),
    ],
}
ERROR_PREFIX = re.compile(r"MCP error -32602: (Input validation error: )?|Error( executing \S+)?: ")
VARYING = re.compile(rf"{UUID}|\d+(?:\.\d)?m?s\b|\d{{4}}-\d\d-\d\dT[\d:.]+Z")


@pytest.mark.parametrize("name", SERVERS)
async def test_we_have_all_that_it_has_and_give_the_same_results(world, name):
    # On a busy machine, Gemini CLI starts too slowly for either side's `diagnose`.
    world.install(*["gemini"] if name == "ask-gemini-mcp" else ["codex", "claude"])
    world.env["GEMINI_CLI_NO_RELAUNCH"] = "true"  # or the reference's starts twice
    install_agy(world, models=AGY_MODELS)
    install_cursor(world)
    world.write("a.py", "x = 1\n")
    async with (
        serve_reference(world, name) as theirs,
        world.serve(entry_point(name), **AGY_SETTINGS) as ours,
    ):
        unexplained = await missing_from_surface(theirs, ours)
        for tool, arguments, *differences in CALLS[name]:
            expected = explained(await theirs.call(tool, **arguments), differences)
            result = await ours.call(tool, **arguments)
            unexplained += (f"{tool} {arguments}: {gap}" for gap in mismatches(expected, result))
        totals = [(await server.call("get-usage-stats")).fields for server in (theirs, ours)]
        if name == "ask-llm-mcp":
            d.totals_hold_cursors_tokens(totals[0])
        unexplained += missing_values(*totals, "usage")
    assert {call[0] for call in CALLS[name]} >= theirs.tools.keys() - {"get-usage-stats"}
    assert not unexplained, "\n".join(unexplained)


async def missing_from_surface(theirs, ours):
    gaps = []
    if [name for name in ours.tools if name in theirs.tools] != list(theirs.tools):
        return [f"tools: {list(theirs.tools)} against {list(ours.tools)}"]
    for name, tool in theirs.tools.items():
        our_tool = ours.tools[name]
        gaps += refused_inputs(tool["inputSchema"], our_tool["inputSchema"], name)
        gaps += missing_fields(tool.get("outputSchema", {}), our_tool.get("outputSchema", {}), name)
        # Theirs is marked read-only, though it takes `workspace-write`.
        hints = tool["annotations"] | ({"readOnlyHint": False} if name == "ask-codex" else {})
        gaps += missing_values(hints, our_tool["annotations"], name)
    for kind, keys in (("prompts", ["name"]), ("resources", ["uri", "name", "title", "mimeType"])):
        replies = [await server.request(f"{kind}/list") for server in (theirs, ours)]
        listings = [
            reply["error"]["code"]
            if "error" in reply
            else [[entry[key] for key in keys] for entry in reply["result"][kind]]
            for reply in replies
        ]
        gaps += missing_values(*listings, kind)
    return gaps


def refused_inputs(theirs, ours, path):
    """Where our schema refuses something that theirs takes."""
    # Their `chunkIndex` is any number, but only a whole one finds a chunk.
    if theirs["type"] != ours["type"].replace("integer", "number"):
        yield f"{path}: type"
    if set(ours.get("required", ())) - set(theirs.get("required", ())):
        yield f"{path}: required"
    if "enum" in ours and not set(theirs.get("enum", [None])) <= set(ours["enum"]):
        yield f"{path}: enum"
    for bound in {"minLength", "maxLength", "minimum", "minItems"} & ours.keys():
        if ours[bound] != theirs.get(bound):
            yield f"{path}: {bound}"
    if "items" in theirs:
        yield from refused_inputs(theirs["items"], ours["items"], f"{path}[]")
    for name, schema in theirs.get("properties", {}).items():
        if name in ours["properties"]:
            yield from refused_inputs(schema, ours["properties"][name], f"{path}.{name}")
        else:
            yield f"{path}.{name}: absent"


def missing_fields(theirs, ours, path):
    """What their output schema promises and ours does not."""
    if "type" in theirs and theirs["type"] != str(ours.get("type")).replace("integer", "number"):
        yield f"{path}: {theirs['type']} against {ours.get('type')}"
    if unpromised := set(theirs.get("required", ())) - set(ours.get("required", ())):
        yield f"{path}: {unpromised} not required"
    for part in ("items", "additionalProperties"):
        if isinstance(theirs.get(part), dict):
            yield from missing_fields(theirs[part], ours.get(part, {}), f"{path}[]")
    for name, schema in theirs.get("properties", {}).items():
        yield from missing_fields(
            schema, ours.get("properties", {}).get(name, {}), f"{path}.{name}"
        )


def explained(result, differences):
    for difference in differences:
        before = copy.deepcopy(result)
        difference(result)
        assert result != before, f"{difference.__name__} is no difference here: {result}"
    return result


def mismatches(theirs, ours):
    if theirs.get("isError", False) != ours["isError"]:
        yield f"{theirs.text!r} against {ours.text!r}"
    elif ours["isError"] and "structuredContent" not in theirs:
        prefixes = [ERROR_PREFIX.match(result.text)[0] for result in (theirs, ours)]
        yield from missing_values(*prefixes, "error")
    else:
        if "structuredContent" in theirs:
            yield from missing_values(theirs.fields, ours.fields, "fields")
        our_lines = iter(VARYING.sub("*", ours.text).splitlines())
        for line in filter(None, VARYING.sub("*", theirs.text).splitlines()):
            opening = line.removesuffix("…")
            if not any(
                own == line or (opening != line and own.startswith(opening)) for own in our_lines
            ):
                yield f"{line!r} is not in its place in {ours.text!r}"
                return


def missing_values(theirs, ours, path):
    if path == "fields.providers":  # ours goes on to those that it lacks
        ours = ours[: len(theirs)]
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for name, value in theirs.items():
            yield from missing_values(value, ours.get(name), f"{path}.{name}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for pair in zip(theirs, ours, strict=True):
            yield from missing_values(*pair, f"{path}[]")
    elif path.lower().endswith("durationms") and isinstance(ours, int):
        return
    elif VARYING.sub("*", repr(theirs)) != VARYING.sub("*", repr(ours)):
        yield f"{path}: {theirs!r} against {ours!r}"
