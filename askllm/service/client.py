"""The Python API: `connect()`, and a method for each request."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import trio

from askllm.actors.directory import Readiness
from askllm.core.answer import Answer
from askllm.core.errors import InvalidInputError
from askllm.core.gate import Ignorable
from askllm.core.panel import Listener, Panel, Progress
from askllm.core.question import Effort, Sandbox
from askllm.core.receipt import Browse
from askllm.core.requests import (
    AskRequest,
    Caller,
    CompareRequest,
    FailOn,
    Files,
    Folder,
    Request,
    ReviewRequest,
    Seats,
    paths_in,
)
from askllm.core.totals import Totals
from askllm.features.ask.wording import require_value
from askllm.features.review.result import Review
from askllm.service.service import Service, open_service


class Client:
    """What `connect()` gives."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def ask(
        self,
        prompt: str,
        *,
        provider: str | None = None,
        system: str | None = None,
        schema: Mapping[str, Any] | None = None,
        files: Files | None = None,
        diff: str | None = None,
        patch: str | None = None,
        piped: str = "",
        workspace: Folder | None = None,
        roots: Files = (),
        dry_run: bool = False,
        model: str | None = None,
        harness: str | None = None,
        session_id: str | None = None,
        continue_from: str | None = None,
        effort: Effort | None = None,
        browse: Browse | None = None,
        include_dirs: Files | None = None,
        preferred: bool | None = None,
        sandbox: Sandbox | None = None,
        no_fallback: bool = False,
        timeout: float | None = None,
        on_progress: Listener | None = None,
    ) -> Answer:
        """Ask one provider, or raise an `AskError`. Check `status`: an answer can be partial.

        `provider` is a name or a seat, `provider[@harness][:model]`; by default, the first that
        is ready. `session_id` is "" to open a session, or an earlier answer's id to continue it.
        `continue_from` is an earlier result's `job_id`, whose conversation any provider can carry
        on; its seat and workspace are then the defaults. `timeout` is in seconds.

        `files`, `diff` and `patch` (a unified diff's text) attach code, as does `@path` in the
        prompt. `piped` is text that follows the prompt, without its secrets. `workspace` must lie
        in the working folder or in one of `roots`, whose first is the default. The answer's
        `context` is the receipt; with `dry_run`, no model is called.

        `browse` is "filtered" to let the model read the project without its secrets, or "none".

        `system` is a system prompt, which follow-ups keep unless they give another, or "". With
        `schema`, a JSON Schema, the answer's `value` fits it, or an error is raised.
        """
        result: Answer = await self._run(AskRequest, locals())
        return result if schema is None else require_value(result)

    async def ask_many(
        self,
        prompt: str,
        *,
        providers: Seats | None = None,
        files: Files | None = None,
        diff: str | None = None,
        patch: str | None = None,
        piped: str = "",
        workspace: Folder | None = None,
        roots: Files = (),
        dry_run: bool = False,
        continue_from: str | None = None,
        effort: Effort | None = None,
        browse: Browse | None = None,
        no_fallback: bool = False,
        timeout: float | None = None,
        on_progress: Listener | None = None,
    ) -> Panel:
        """Ask several seats at once; by default, all that are ready. A seat's failure is in its
        outcome, and is never raised. Code is named as for `ask`, and is read once.

        With `continue_from`, each seat is told that job's conversation. If that had several seats,
        they are the default.
        """
        result: Panel = await self._run(CompareRequest, locals())
        return result

    async def review(
        self,
        *,
        providers: Seats | None = None,
        files: Files | None = None,
        diff: str | None = None,
        patch: str | None = None,
        paths: Files | None = None,
        focus: str | None = None,
        intent: str | None = None,
        workspace: Folder | None = None,
        roots: Files = (),
        min_confidence: int | None = None,
        max_parts: int | None = None,
        cross_check: bool = True,
        fresh: bool = False,
        since_last: bool = False,
        pr: int | str | None = None,
        post: bool = False,
        fail_on: FailOn | None = None,
        ignore: str | Sequence[Ignorable] | None = None,
        effort: Effort | None = None,
        browse: Browse | None = None,
        dry_run: bool = False,
        timeout: float | None = None,
        on_progress: Listener | None = None,
    ) -> Review:
        """Have several seats review code, named as for `ask`; by default, two seats and the
        uncommitted work. Check `passed` or `status`: a seat's failure is never raised.

        `paths` narrows a diff, and `intent` says what it is meant to do. The project's `[review]`
        fills in `focus`, `min_confidence`, `max_parts`, `fail_on` and `ignore` where they are None.

        `since_last` asks only about files that have changed since the branch's last review. `pr` is
        a GitHub pull request's number or URL. With `post`, check `pull_request.error` too.
        """
        result: Review = await self._run(ReviewRequest, locals())
        return result

    async def providers(self) -> list[Readiness]:
        """Each provider on offer, and what stands in its way, if anything. Calls no model."""
        return await self._service.readiness()

    def usage(self) -> Totals:
        """What has been answered, and what has failed, since `connect()`."""
        return self._service.totals

    async def _run(self, shape: Callable[..., Request], arguments: Mapping[str, Any]) -> Any:
        """A method's arguments are the fields of its request, but for those about the caller."""
        fields = {name: value for name, value in arguments.items() if name != "self"}
        roots, listener = fields.pop("roots"), fields.pop("on_progress")
        return await submitted(self, shape(**fields), roots, listener)


def _roots(named: Files) -> tuple[Path, ...]:
    roots = paths_in(named)
    if roots and not os.path.isdir(roots[0]):  # or another project's code would be sent
        raise InvalidInputError(f"`roots` begins with {roots[0][:200]!r}, which is not a folder.")
    return tuple(map(Path, roots))


async def submitted(
    client: Client, request: Request, roots: Files = (), listener: Listener | None = None
) -> Any:
    """The result of any request, on behalf of this program. A listener's error ends the call."""
    caller, errors = Caller.here(roots=_roots(roots)), list[Exception]()

    def hear(progress: Progress) -> None:
        try:  # this runs in a worker's task, which serves other calls too
            if listener and not errors:
                listener(progress)
        except Exception as error:
            errors.append(error)
            scope.cancel()

    with trio.CancelScope() as scope:
        result = await client._service.run(request, caller, hear if listener else None)
    if errors:
        raise errors[0]
    return result


@contextlib.asynccontextmanager
async def connect(*, environ: Mapping[str, str] | None = None) -> AsyncIterator[Client]:
    """Run the workers for the length of the block, under Trio. No process outlives it.

    `environ` stands in for `os.environ`, both as askllm's settings and for the CLIs it starts.
    """
    async with open_service(environ=environ) as service:
        yield Client(service)
