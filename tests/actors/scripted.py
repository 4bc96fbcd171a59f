"""A provider whose behaviour is a test's function, for use on the virtual clock."""

from contextlib import asynccontextmanager
from pathlib import Path

from askllm.actors.supervisor import open_router
from askllm.core.models import Models
from askllm.core.question import Question
from askllm.core.settings import Settings, Variable
from askllm.providers import events
from askllm.providers.base import Provider, Runtime, Spec, timeout_variable
from askllm.system.search_path import SearchPath
from tests.support.client import AskingRouter

LIMIT = 100


class NoSessions:
    """The real store works in a thread, which the virtual clock would jump past."""

    async def find(self, provider, session_id):
        return None


class Scripted(Provider):
    def __init__(self, name, behaviour, settings):
        super().__init__(Runtime(settings, SearchPath(settings)))
        self.behaviour = behaviour
        self.spec = Spec(
            name=name,
            title=name.capitalize(),
            models=Models(*(Variable(role.upper(), "", role) for role in ("big", "small", "best"))),
            timeout=timeout_variable(name, LIMIT * 1000),
            install_hint="Install it.",
            options=frozenset({"sessionId", "preferred"}),
            session_pattern=r"\w+",
        )

    async def run(self, attempt, transcript):
        text = await self.behaviour(self, attempt, transcript)
        transcript.add(events.Text(text), events.Finished())

    async def probe(self):
        pass


@asynccontextmanager
async def router_of(environ=None, **behaviours):
    settings = Settings(environ or {})
    providers = [Scripted(name, behaviour, settings) for name, behaviour in behaviours.items()]
    async with open_router(providers, NoSessions(), settings) as router:
        yield AskingRouter(router)


def question(provider, prompt="hello", **more):
    return Question(provider=provider, prompt=prompt, workspace=Path(), **more)
