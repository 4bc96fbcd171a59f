"""What the skills, the agents and the manifests say, held against the real tools and commands."""

import json
import re
import shlex
from typing import get_args

import jsonschema
import pytest
from cyclopts import CycloptsError

import askllm
from askllm.core import models
from askllm.core.errors import AskError
from askllm.core.panel import parse_seats
from askllm.features.brainstorm.result import Verification
from askllm.frontends.cli.app import build_app
from askllm.frontends.mcp.server import describe
from askllm.frontends.mcp.tools.get_result import GET_RESULT
from askllm.frontends.mcp.views import unified
from tests.hosts.plugin.shipped import AGENTS, PLUGIN, SKILLS, manifest
from tests.support import programs

PAGES = SKILLS | AGENTS
PI_TOOLS = {"ask-multi", "ask-codex"}  # test_pi.py calls both


class Reality:
    def __init__(self, client):
        self.directory = client.router.directory
        tools = (*unified(client.service).tools, GET_RESULT)
        self.tools = {tool.name: describe(tool) for tool in tools}
        self.app = build_app()
        schemas = [(self.tools[tool.name].input_schema, tool.output_schema) for tool in tools]
        self.words = {*self.tools, *PI_TOOLS, *PAGES, *get_args(Verification), *words_of(schemas)}

    def check(self, span, command):
        """`span` is some text in backticks; `command` is the page's, which a lone flag extends."""
        name, _, rest = span.partition(" ")
        if name == "askllm":
            self.check_command(shlex.split(rest))
        elif span.startswith("-"):
            self.check_command([command, *shlex.split(span), *([] if rest else ["codex"])])
        elif rest.startswith("{"):
            schema, arguments = self.tools[name].input_schema, json.loads(rest)
            jsonschema.validate(arguments, schema | {"additionalProperties": False})
            self.check_seats(",".join(arguments.get("providers", ())))
        elif name == "sh":
            assert (PLUGIN / shlex.split(rest)[0].removeprefix("${CLAUDE_PLUGIN_ROOT}/")).is_file()
        elif span.endswith(":MODEL"):
            self.check_seats(span)
        else:
            assert span in self.words

    def check_command(self, words):
        _, bound, _ = self.app.parse_args(words, exit_on_error=False, print_error=False)
        assert self.app.parse_commands(words)[0], words
        assert not bound.arguments.get("words"), words  # where an unknown flag would end up
        if "-p" in words:
            self.check_seats(words[words.index("-p") + 1])

    def check_seats(self, text):
        for seat in parse_seats(text):
            self.directory.find(seat.provider, seat.harness)


def words_of(schema):
    """Every property name and every choice."""
    if isinstance(schema, dict):
        yield from [*schema.get("properties", ()), *schema.get("enum", ())]
        schema = list(schema.values())
    if isinstance(schema, list | tuple):
        for part in schema:
            yield from words_of(part)


@pytest.fixture
async def reality(world):
    async with world.connect() as client:
        return Reality(client)


async def test_all_that_a_page_mentions_exists(reality):
    for page in PAGES.values():
        command = re.search(r"`askllm (\w+)", page.body)
        for span in re.findall(r"`([^`]+)`", page.body):
            reality.check(span, command and command[1])


async def test_a_mistake_in_a_page_would_be_caught(reality):
    mistakes = [
        "askllm reviews",
        "askllm pair pauze",
        "askllm review --confidence 80",
        "askllm brainstorm --seats codex",
        "askllm review -p codex@xai-api",
        'review {"effort": "high"}',
        'review {"providers": ["gpt"]}',
        'ask-llm {"provider": "codex"}',
        "reasoning",
    ]
    for span in mistakes:
        with pytest.raises((AssertionError, AskError, CycloptsError, jsonschema.ValidationError)):
            reality.check(span, "review")


async def test_agents_cannot_write_and_reach_askllm_however_it_was_added(reality):
    for page in AGENTS.values():
        tools = set(page.head["tools"].split(", "))
        ours = {name.rpartition("__")[2] for name in tools if name.startswith("mcp__")}
        assert ours <= reality.tools.keys()
        servers = ("mcp__plugin_ask-llm_ask-llm", "mcp__ask-llm")
        both = {f"{server}__{name}" for server in servers for name in ours}
        assert both <= tools <= both | {"Read", "Glob", "Grep", "WebFetch", "WebSearch"}


def test_the_only_model_id_in_a_page_is_the_sol_pin():
    text = "\n".join(page.body for page in PAGES.values())
    assert set(re.findall(r"\b(?:gpt|grok|gemini)-\d[\w.-]*", text)) == {models.SOL}


def test_each_page_is_named_for_its_file():
    assert (len(SKILLS), len(AGENTS)) == (18, 9)
    assert [page.head["name"] for page in PAGES.values()] == list(PAGES)


def test_the_manual_lists_every_page():
    manual = (programs.ROOT / "docs/hosts.md").read_text()
    assert [name for name in PAGES if not re.search(f"`/?{name}[` ]", manual)] == []


def test_cursor_gets_two_skills_and_the_unified_server():
    cursor = manifest(".cursor-plugin/plugin.json")
    assert cursor["skills"] == ["./skills/codex-pair", "./skills/grok-pair"]
    assert (cursor["agents"], cursor["commands"], cursor["hooks"]) == ([], [], {})
    entry = {"command": "askllm", "args": ["serve"]}
    assert manifest(cursor["mcpServers"]) == {"mcpServers": {"ask-llm": entry}}


def test_every_manifest_has_our_version():
    paths = [*PLUGIN.parent.rglob("*.json"), programs.ROOT / ".claude-plugin/marketplace.json"]
    versions = [v for path in paths for v in re.findall(r'"version": "(.*)"', path.read_text())]
    assert set(versions) == {askllm.__version__}


def test_the_wheel_holds_every_file_dot_folders_included(site):
    def files(root):
        hosts = root / "askllm/hosts"
        found = [*hosts.glob("plugin/**/*"), *hosts.glob(".claude-plugin/*")]
        return {path.relative_to(hosts).as_posix() for path in found}

    assert files(site) == files(programs.ROOT)
    assert {".claude-plugin/marketplace.json", "plugin/.mcp.json"} <= files(site)
