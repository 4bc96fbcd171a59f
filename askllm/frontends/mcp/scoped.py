"""`antigravity-mcp`: one tool, which shows agy one folder of the project."""

from functools import partial
from typing import Annotated, Literal

import msgspec

from askllm.core.requests import ScopedRequest
from askllm.frontends.mcp.arguments import Arguments, Background, about
from askllm.frontends.mcp.job_results import as_job
from askllm.frontends.mcp.tool import ASKS, Tool, View
from askllm.providers.antigravity.scoped import ScopedAntigravity
from askllm.service.service import Service, open_service

ONLY = (ScopedAntigravity,)
connect = partial(open_service, only=ONLY)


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


ASK_ANTIGRAVITY = Tool(
    name="ask_antigravity",
    title="Ask Antigravity",
    description=(
        "Get a second opinion from Antigravity, which has not seen this conversation. It reads the "
        "workspace itself, and whatever it reads there goes to Google."
    ),
    hints=ASKS,
    arguments=ScopedArguments,
    run=as_job(ScopedRequest),
)


def view(service: Service) -> View:
    return View(
        name="askllm-antigravity-mcp",
        instructions="Second opinions from Antigravity on this project. A call can take minutes.",
        tools=(ASK_ANTIGRAVITY,),
    )
