"""The arguments by which a tool's caller names code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Protocol, TypedDict

from askllm.frontends.mcp.arguments import about
from askllm.frontends.mcp.roots import host_roots
from askllm.frontends.mcp.tool import Request

Files = Annotated[list[str], about("Paths, folders, globs or path:10-40 to attach.")]
Diff = Annotated[
    str, about("working (uncommitted), staged, a base such as main, A..B, or REV^! (one commit).")
]
Workspace = Annotated[str, about("Path of the project's folder.")]
DryRun = Annotated[bool, about("Only list what would be sent.")]


class _NamesCode(Protocol):
    files: Files | None
    diff: Diff | None
    workspace: Workspace | None
    dry_run: DryRun | None


class _Attached(TypedDict):
    files: list[str] | None
    diff: str | None
    workspace: str | None
    roots: Sequence[Path]
    dry_run: bool


async def attached(request: Request, arguments: _NamesCode) -> _Attached:
    """These arguments as the client takes them."""
    return _Attached(
        files=arguments.files,
        diff=arguments.diff,
        workspace=arguments.workspace,
        roots=await host_roots(request.context),
        dry_run=bool(arguments.dry_run),
    )
