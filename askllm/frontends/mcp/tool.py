"""What a tool and a server are made of."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic

from attrs import Factory, evolve, frozen
from mcp.server.context import ServerRequestContext

from askllm.core.json_fields import Json
from askllm.core.panel import Listener
from askllm.core.requests import Caller, Host
from askllm.frontends.mcp.arguments import A
from askllm.frontends.mcp.cancellation import Cancellations
from askllm.frontends.mcp.roots import host_roots
from askllm.service.service import Service


@frozen
class Reply:
    text: str
    fields: Json | None = None
    is_error: bool = False
    error_kind: str | None = None


@frozen(kw_only=True)
class ToolCall:
    service: Service
    host: Host
    deadline: float  # on Trio's clock: the host gives up soon after
    on_progress: Listener
    context: ServerRequestContext[Any]
    cancellations: Cancellations

    async def caller(self) -> Caller:
        """For work in a project. This may ask the host for its roots."""
        return self.service.caller(roots=await host_roots(self.context), host=self.host)


@frozen(kw_only=True)
class Hints:
    """A tool's annotations. None leaves a hint out."""

    read_only: bool
    destructive: bool | None = None
    idempotent: bool | None = None
    open_world: bool


ASKS = Hints(read_only=False, destructive=False, idempotent=False, open_world=True)
ASKS_READ_ONLY = evolve(ASKS, read_only=True)


@frozen(kw_only=True)
class Tool(Generic[A]):
    name: str
    title: str
    description: str
    hints: Hints
    arguments: type[A]
    run: Callable[[ToolCall, A], Awaitable[Reply]]
    output_schema: Json | None = None
    choices: Mapping[str, list[str]] = Factory(dict)  # enums that are known only at run time
    reports_progress: bool = True


@frozen(kw_only=True)
class View:
    """One server: a choice of tools over the same router."""

    name: str
    instructions: str
    tools: Sequence[Tool[Any]]
    prompts: Sequence[Tool[Any]] = ()  # the tools that are offered as prompts too
    error_prefix: str = "Error: "  # `{tool}` is filled in
