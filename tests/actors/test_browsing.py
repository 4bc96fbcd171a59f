"""Who decides how a seat browses: the call, the user, the project, and what the seat can do."""

from pathlib import Path

import pytest
from attrs import evolve

from askllm.actors.browsing import browse_for
from askllm.context.policy import read_policy
from askllm.core.errors import InvalidInputError, RefusedError
from askllm.core.question import Question
from askllm.providers.antigravity.provider import Antigravity
from askllm.providers.codex.provider import Codex
from askllm.providers.cursor.provider import Cursor
from askllm.service.config.file import load_settings

SPECS = {
    "cli": evolve(Codex.spec, browses=("filtered", "none", "native")),
    "http": evolve(Codex.spec, browses=("none", "filtered")),
    "toolless": evolve(Codex.spec, browses=("none",)),
    "antigravity": Antigravity.spec,
    "cursor": Cursor.spec,
}
NONE, FILTERED, NATIVE = (f'browse = "{word}"' for word in ("none", "filtered", "native"))


def decided(world, seat, variable="", config=None, project=None, at=None, **fields):
    environ = world.env | {"ASK_LLM_BROWSE": variable}
    if config:
        environ["ASK_LLM_CONFIG"] = str(world.write(world.home / "config.toml", config))
    if project:
        world.write(".askllm.toml", project)
    workspace = {None: world.project, "home": world.home, "/": Path("/")}[at]
    question = Question(provider=seat, prompt="x", workspace=workspace, **fields)
    return browse_for(question, SPECS[seat], load_settings(environ), read_policy(workspace))


@pytest.mark.parametrize(
    ("seat", "given", "browse"),
    [
        ("cli", {}, "filtered"),
        ("http", {}, "none"),
        ("http", {"is_review": True}, "filtered"),
        ("toolless", {"is_review": True}, "none"),
        ("toolless", {"browse": "filtered"}, "none"),
        ("antigravity", {}, "native"),
        ("cursor", {"is_review": True}, "native"),
        ("cli", {"browse": "none", "variable": "native"}, "none"),
        ("http", {"browse": "filtered"}, "filtered"),
        ("http", {"browse": "none", "is_review": True}, "none"),
        ("cli", {"variable": "NATIVE"}, "native"),
        ("http", {"variable": "native"}, "none"),
        ("http", {"variable": "native", "is_review": True}, "filtered"),
        ("cli", {"config": NATIVE}, "native"),
        ("http", {"config": FILTERED}, "filtered"),
        ("cli", {"config": NATIVE, "variable": "none"}, "none"),
        ("cli", {"config": 'browse = "none'}, "none"),
        ("cli", {"config": 'browse = "nome"'}, "none"),
        ("cli", {"config": 'browsing = "none"'}, "none"),
        ("cli", {"config": 'browse = "none', "browse": "filtered"}, "filtered"),
        ("cli", {"project": NONE, "browse": "filtered"}, "none"),
        ("cli", {"project": FILTERED, "variable": "native"}, "filtered"),
        ("http", {"project": FILTERED}, "none"),
        ("cli", {"at": "home"}, "none"),
        ("http", {"at": "/", "browse": "filtered"}, "none"),
        ("cli", {"sandbox": "workspace-write"}, "native"),
    ],
)
def test_how_a_seat_browses(world, seat, given, browse):
    assert decided(world, seat, **given) == browse


@pytest.mark.parametrize(
    ("seat", "given", "error", "words"),
    [
        ("cli", {"browse": "native"}, InvalidInputError, "Only your config.toml"),
        ("cli", {"variable": "all"}, InvalidInputError, "ASK_LLM_BROWSE is 'all'"),
        ("cli", {"project": NATIVE}, InvalidInputError, "must give `browse`"),
        ("antigravity", {"browse": "filtered"}, RefusedError, "`browse` does not allow"),
        ("antigravity", {"config": NONE}, RefusedError, "in config.toml does not allow"),
        ("cursor", {"variable": "none"}, RefusedError, "ASK_LLM_BROWSE does not allow"),
        ("cursor", {"project": FILTERED}, RefusedError, r"\.askllm\.toml does not allow"),
        ("cli", {"sandbox": "workspace-write", "project": FILTERED}, RefusedError, "`sandbox`"),
    ],
)
def test_what_is_refused(world, seat, given, error, words):
    with pytest.raises(error, match=words):
        decided(world, seat, **given)
