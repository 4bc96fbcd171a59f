"""Every way from askllm to a model, and a world in which each leads to a faulty stand-in."""

import os
import sys
from pathlib import Path

from attrs import frozen

from tests.providers.faults import faulty_cli

CLIS = tuple(faulty_cli.RENAMED)


@frozen
class Route:
    name: str
    seat: str
    path: str = "cold"  # or "warm", "http"

    def __str__(self):
        return f"{self.name}-{self.path}"

    @property
    def env(self):
        return {"ASK_LLM_WARM": "used" if self.path == "warm" else "off"}


_KEPT = {"claude": "claude", "gemini": "gemini", "grok": "grok@grok-cli", "local": "local"}
PROCESS_ROUTES = [
    Route("codex", "codex"),
    Route("codex", "codex", "warm"),
    *(Route(name, seat, path) for name, seat in _KEPT.items() for path in ("cold", "warm")),
    Route("antigravity", "antigravity"),
    Route("cursor", "claude@cursor-agent:sonnet-5"),
]
HTTP_ROUTES = [
    Route("ollama", "ollama", "http"),
    Route("xai", "grok@xai-api", "http"),
    Route("anthropic", "claude@anthropic-api", "http"),
    Route("gemini", "gemini@gemini-api", "http"),
    Route("chat", "chat", "http"),
    Route("responses", "responses", "http"),
]


def install(world):
    """The world's mock must be a `FaultyModels`."""
    for name in CLIS:
        # Imported and not copied, so that it is compiled once.
        source = f"import sys\nsys.path.append({str(Path(__file__).parent)!r})\n"
        world.script(name, f"#!{sys.executable} -S\n{source}import faulty_cli\nfaulty_cli.main()\n")
    tables = (
        f'[providers.{api}]\nbase_url = "{world.mock.url}/v1"\nmodel = "big"\napi = "{api}"\n'
        for api in ("chat", "responses")
    )
    engine = str(Path(__file__).with_name("engine"))
    world.env |= {
        "ASK_LLM_CONFIG": str(world.write(world.home / "config.toml", "".join(tables))),
        "ASK_ANTIGRAVITY_ALLOW_UNISOLATED": "1",
        "PYTHONPATH": os.pathsep.join([engine, world.env["PYTHONPATH"]]),
    }


def order(fault, word):
    return f"<<{fault}|{word}>>"


def _log(world):
    log = world.home / "turns"
    return map(str.split, log.read_text().splitlines() if log.exists() else ())


def turns(world):
    """For each turn that a process took: its word, and whether that process was a kept one."""
    return [(word, kind == "kept") for word, kind, _ in _log(world)]


def process_of(world, word):
    return next(pid for each, _, pid in _log(world) if each == word)
