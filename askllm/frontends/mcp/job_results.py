"""A tool call as a job: answered in time, and in pages that the host shows whole."""

import json
import math
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import trio
from attrs import evolve, frozen

from askllm.core.errors import InvalidInputError
from askllm.core.job import Job
from askllm.core.json_fields import present
from askllm.core.requests import Limits, Request
from askllm.frontends.mcp.arguments import request_fields
from askllm.frontends.mcp.host_limits import SMALLEST_PAGE
from askllm.frontends.mcp.tool import Reply, ToolCall
from askllm.frontends.results.jobs import shown
from askllm.frontends.results.paging import Page, paginate
from askllm.service.service import Service

_NOTICES = 400  # bytes of each page that are kept for what is added here
_NOTICE_LINES = 2
_JOINED = "This call repeats an earlier one, so it joined that job and no model was asked again."
_BOOKS_KEPT = 2


@frozen
class _Book:
    id: str
    pages: list[Page]
    is_error: bool
    is_job: bool = True  # or a reply that is stored nowhere else


# Cutting a long result afresh for each of its pages would take quadratic time.
_books = WeakKeyDictionary[Service, dict[tuple[str, Limits], _Book]]()  # each caller's own


def as_job(
    kind: Callable[..., Request], **fixed: str
) -> Callable[[ToolCall, Any], Awaitable[Reply]]:
    """The `run` of a tool whose arguments are the fields of a request, and `background`."""
    return lambda call, arguments: run_job(
        call, kind(**request_fields(arguments), **fixed), arguments.background
    )


async def run_job(
    call: ToolCall,
    request: Request,
    background: bool | None,
    show: Callable[[Job], Page] = shown,
) -> Reply:
    """Start the job, or join the one that is already doing this.

    `get-result` knows nothing of `show`, so what that gives must be `shown` or need no pages.
    """
    service = call.service
    submitted = await service.submit(request, await call.caller())
    if background:
        service.detach(submitted.id)
    job = await follow(call, submitted.id, 0 if background and submitted.seats else math.inf)
    if job.status in ("complete", "partial"):
        undelivered = partial(service.mark_unclaimed, submitted)
        call.cancellations.watch(call.context.request_id, undelivered)
    reply = reply_with(call, job, 1, show)
    if not submitted.is_repeat:
        return reply
    fields = reply.fields and reply.fields | {
        "warnings": [_JOINED, *reply.fields.get("warnings", ())]
    }
    return evolve(reply, text=f"[Warning: {_JOINED}]\n{reply.text}", fields=fields)


async def follow(call: ToolCall, job_id: str, seconds: float = math.inf) -> Job:
    """Wait for as long as the host allows, or for `seconds` if that is shorter."""
    return await call.service.follow(
        job_id,
        deadline=min(call.deadline, trio.current_time() + seconds),
        listener=call.on_progress,
        leaving_ends_it=lambda: not call.cancellations.timed_out(call.context.request_id),
    )


async def fetch(call: ToolCall, job_id: str, page: int) -> Reply:
    if book := _books.get(call.service, {}).get((job_id, call.host.limits)):
        if book.is_job:
            await call.service.history.find(job_id, with_result=False)  # it may be erased
        return _page_of(book, page)
    return reply_with(call, await follow(call, job_id), page)


def reply_with(call: ToolCall, job: Job, page: int, show: Callable[[Job], Page] = shown) -> Reply:
    pages = pages_within(call.host.limits, show(job))
    if job.status == "running":  # its pages would shift, so only the first is given
        more = " This shows only the start of what is finished." if pages[1:] else ""
        advice = (
            f"Call get-result with {_arguments(job.id)} for the result; do not ask again.{more}"
        )
        return _with_advice(pages[0], "", advice, {})
    return _page_of(_kept(call, _Book(job.id, pages, job.status == "failed")), page)


def fitted(call: ToolCall, reply: Reply) -> Reply:
    """The first page of any other reply that the host would cut, such as a report or an error."""
    limits, whole = call.host.limits, Page(reply.text, reply.fields)
    if not pages_within(limits, whole, spare=0)[1:]:
        return reply
    pages = pages_within(limits, whole)
    book = _Book(f"reply-{secrets.token_hex(4)}", pages, reply.is_error, is_job=False)
    return evolve(_page_of(_kept(call, book), 1), error_kind=reply.error_kind)


def pages_within(limits: Limits, whole: Page, spare: int = _NOTICES) -> list[Page]:
    halves = 2 if limits.shows_both and whole.fields else 1
    room = max(limits.page_bytes / halves, SMALLEST_PAGE) - spare
    return paginate(whole, room, limits.page_lines - (_NOTICE_LINES if spare else 0))


def _kept(call: ToolCall, book: _Book) -> _Book:
    if book.pages[1:]:
        books = _books.setdefault(call.service, {})
        books[book.id, call.host.limits] = book
        alike = [key for key, other in books.items() if other.is_job == book.is_job]
        for key in alike[:-_BOOKS_KEPT]:
            del books[key]
    return book


def _page_of(book: _Book, number: int) -> Reply:
    count = len(book.pages)
    if not 1 <= number <= count:
        pages = f"pages 1 to {count}" if count > 1 else "only page 1"
        raise InvalidInputError(f"There is no page {number}: job {book.id} has {pages}.")
    place = f"Page {number} of {count}." if count > 1 else ""
    advice = ""
    if number < count:
        advice = f"For the next page, call get-result with {_arguments(book.id, number + 1)}."
    reply = _with_advice(book.pages[number - 1], place, advice, {"page": number, "pages": count})
    return evolve(reply, is_error=book.is_error)


def _with_advice(page: Page, place: str, advice: str, more: dict[str, int]) -> Reply:
    notice = f"{place} {advice}".strip()
    fields = page.fields and page.fields | more | present({"next": advice or None})
    return Reply(f"[{notice}]\n{page.text}" if notice else page.text, fields)


def _arguments(job_id: str, page: int | None = None) -> str:
    return json.dumps(present({"jobId": job_id, "page": page}))
