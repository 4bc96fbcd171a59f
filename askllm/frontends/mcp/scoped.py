"""`antigravity-mcp`: one tool, which shows agy one folder of the project."""

from functools import partial
from typing import Annotated, Literal

import msgspec
from attrs import evolve

from askllm.core.question import Question
from askllm.core.text import well_formed
from askllm.frontends.mcp.arguments import Arguments, about
from askllm.frontends.mcp.job_results import Background, run_job
from askllm.frontends.mcp.tool import Hints, Reply, Request, Tool, View
from askllm.providers.antigravity.scope import resolve_scope
from askllm.providers.antigravity.scoped import ScopedAntigravity
from askllm.service import connection
from askllm.service.client import Client
from askllm.service.kinds import PLAIN_ASK
from askllm.service.plans import asking

open_client = partial(connection.open_client, only=(ScopedAntigravity,))


class ScopedArguments(Arguments):
    prompt: Annotated[
        str, msgspec.Meta(min_length=1), about("Name files by path; do not paste them.")
    ]
    workspace: (
        Annotated[str, about("The folder that it may read. Default: the project.")] | None
    ) = None
    thinking_depth: Annotated[Literal["low", "high"], about("Default: high.")] | None = (
        msgspec.field(default=None, name="thinking_depth")
    )
    background: Background | None = None


async def _ask(request: Request, arguments: ScopedArguments) -> Reply:
    question = Question(
        provider="antigravity",
        prompt=well_formed(arguments.prompt),
        workspace=resolve_scope(request.client.settings, arguments.workspace),
        effort=arguments.thinking_depth,
    )
    work = evolve(asking(request.client.router, question, question.prompt), kind=PLAIN_ASK)
    return await run_job(request, work, arguments.background)


ASK_ANTIGRAVITY = Tool(
    name="ask_antigravity",
    title="Ask Antigravity",
    description=(
        "Get a second opinion from Antigravity, which has not seen this conversation. It reads the "
        "workspace itself, and whatever it reads there goes to Google."
    ),
    hints=Hints(read_only=False, destructive=False, idempotent=False, open_world=True),
    arguments=ScopedArguments,
    reports_progress=True,
    run=_ask,
)


def view(client: Client) -> View:
    return View(
        name="askllm-antigravity-mcp",
        instructions="Second opinions from Antigravity on this project. A call can take minutes.",
        tools=(ASK_ANTIGRAVITY,),
    )
