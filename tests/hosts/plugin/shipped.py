"""The plugin's skills and agents, as written."""

import json

from attrs import frozen

from tests.support import programs

PLUGIN = programs.ROOT / "askllm/hosts/plugin"


@frozen
class Page:
    head: dict
    body: str


def read_page(path):
    _, head, body = path.read_text().split("---\n", 2)
    return Page(dict(line.split(": ", 1) for line in head.splitlines()), body.strip())


def manifest(path):
    return json.loads((PLUGIN / path).read_text())


SKILLS = {path.parent.name: read_page(path) for path in sorted(PLUGIN.glob("skills/*/SKILL.md"))}
AGENTS = {path.stem: read_page(path) for path in sorted(PLUGIN.glob("agents/*.md"))}
