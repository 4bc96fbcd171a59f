"""What a tool and a server are made of."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic

from attrs import Factory, frozen
from mcp.server.context import ServerRequestContext

from askllm.core.json_fields import Json
from askllm.core.progress import Listener
from askllm.frontends.mcp.arguments import A
from askllm.frontends.mcp.caller import Caller
from askllm.service.client import Client


@frozen
class Reply:
    text: str
    fields: Json | None = None
    is_error: bool = False
    error_kind: str | None = None


@frozen
class Request:
    """One call of a tool."""

    client: Client
    on_progress: Listener
    context: ServerRequestContext[Any]
    caller: Caller


@frozen(kw_only=True)
class Hints:
    """A tool's annotations. None leaves a hint out."""

    read_only: bool
    destructive: bool | None = None
    idempotent: bool | None = None
    open_world: bool


@frozen(kw_only=True)
class Tool(Generic[A]):
    name: str
    title: str
    description: str
    hints: Hints
    arguments: type[A]
    run: Callable[[Request, A], Awaitable[Reply]]
    output_schema: Json | None = None
    choices: Mapping[str, list[str]] = Factory(dict)  # enums that are known only at run time
    reports_progress: bool = False


@frozen(kw_only=True)
class View:
    """One server: a choice of tools over the same router."""

    name: str
    instructions: str
    tools: Sequence[Tool[Any]]
    prompts: Sequence[Tool[Any]] = ()  # the tools that are offered as prompts too
    error_prefix: str = "Error: "  # `{tool}` is filled in
