"""Keeping the embedded model loaded, and asking it."""

import contextlib
import importlib.util
import json
import math
import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from askllm.core import models
from askllm.core.errors import NotInstalledError
from askllm.core.question import Question
from askllm.core.settings import Variable, positive_number
from askllm.providers.base import Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.conversation import Conversation
from askllm.providers.ollama import wire
from askllm.providers.ollama.window import refuse_if_too_long
from askllm.providers.one_shot import read_turn
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.thinking import ThinkingFilter
from askllm.providers.transcript import Transcript
from askllm.system.process import Child, Command, open_child
from askllm.system.user_folders import home_folder

MAX_OUTPUT = Variable(
    "ASK_LOCAL_MAX_OUTPUT_TOKENS", "Longest answer from the embedded model.", "2048"
)
# For a model that is not downloaded yet. It is also the most that is used: a CPU needs many
# minutes to read a prompt of this length.
_USUAL_WINDOW = 32_768


def _own_python() -> dict[str, str]:
    """The engine is this Python again. The broker passes on none of a caller's variables for it."""
    names = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE")
    return {name: text for name, text in os.environ.items() if name in names}  # noqa: TID251


class Local(Provider):
    has_system_role = True
    spec = Spec(
        name="local",
        title="Local",
        models=models.LOCAL,
        timeout=timeout_variable("Local", 1_800_000),  # the first call downloads the model
        browses=("none",),
        install_hint="Install askllm with its `local` extra.",
        options=frozenset({"sessionId"}),
        replays_sessions=True,
        on_default_panel="if-alone",
        calls_at_once=1,
        needs_login=False,
        billing="local",
        downloads_model=True,
        secrets=("HF_TOKEN",),
        variables=(MAX_OUTPUT.name, "HF_HOME", "HF_HUB_CACHE"),
        remedies={"model": "Set ASK_LOCAL_MODEL to a Hugging Face model id or a model's folder."},
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pool = Pool[Child](self, Limits(idle_processes=1), keeps=self.keeps_processes)

    def is_offered(self) -> bool:
        return importlib.util.find_spec("mistralrs") is not None

    def check(self, question: Question) -> None:
        if not self.is_offered():
            raise NotInstalledError("mistralrs is not installed", self.spec.install_hint)

    async def probe(self) -> None:
        """Ready wherever it is offered."""

    async def context_limit(self, model: str) -> int:
        return window_of(model, self.settings.environ)

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        assert attempt.model
        refuse_if_too_long(attempt, await self.context_limit(attempt.model))
        cap = positive_number(self.settings.text(MAX_OUTPUT)) or float(MAX_OUTPUT.default)
        request = wire.request_body(Conversation.of(attempt)) | {"max_tokens": math.ceil(cap)}
        # -P: the script's folder must not shadow the standard library.
        argv = (sys.executable, "-P", str(Path(__file__).with_name("engine.py")), attempt.model)
        command = Command(argv, _own_python() | await self.environment())
        recipe = Recipe(argv, partial(open_child, command))
        thinking = ThinkingFilter()
        # A turn that is cancelled ends the process, which is the only way to stop it in mid-answer.
        async with self.pool.borrow(recipe, _wait_listening) as loan:
            await loan.process.send(msgspec.json.encode(request) + b"\n")
            await read_turn(
                loan.process,
                "the embedded model",
                lambda line: thinking.apply(wire.parse(line)),
                transcript,
            )


async def _wait_listening(engine: Child) -> None:
    await engine.send(b"\n")
    await read_turn(engine, "the embedded model", wire.parse, Transcript())


def window_of(model: str, environ: Mapping[str, str]) -> int:
    """How many tokens the model takes, read from its files without loading it."""
    caches = Path(environ.get("XDG_CACHE_HOME") or Path(home_folder(environ), ".cache"))
    hub = Path(environ.get("HF_HOME") or caches / "huggingface", "hub")
    cached = Path(environ.get("HF_HUB_CACHE") or hub, f"models--{model.replace('/', '--')}")
    with contextlib.suppress(OSError, ValueError):
        for config in (Path(model, "config.json"), *cached.glob("snapshots/*/config.json")):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                return min(
                    _USUAL_WINDOW, int(json.loads(config.read_bytes())["max_position_embeddings"])
                )
    return _USUAL_WINDOW
