"""`ask-codex-edit`, `ask-gemini-edit` and `fetch-chunk`."""

import contextlib
import re
from typing import Annotated

import msgspec

from askllm.core.errors import InvalidInputError
from askllm.core.job import Job
from askllm.core.requests import EditRequest
from askllm.features.edits.result import Proposal, chunked
from askllm.features.edits.wording import Chunk, chunk_fields, chunk_text
from askllm.frontends.mcp.arguments import (
    Arguments,
    Background,
    Browse,
    IncludeDirs,
    Model,
    Prompt,
    request_fields,
)
from askllm.frontends.mcp.job_results import as_job, pages_within, run_job
from askllm.frontends.mcp.tool import ASKS, ASKS_READ_ONLY, Hints, Reply, Tool, ToolCall
from askllm.frontends.mcp.tools.ask import CliArguments
from askllm.frontends.results.jobs import shown
from askllm.frontends.results.paging import Page

_FILE_PREFIX = re.compile(r"(?<!\S)file:(?!//)(?=\S)")
_DESCRIPTION = "Have {} propose edits, each checked against its file. Nothing is written."


class GeminiEditArguments(Arguments):
    prompt: Prompt
    model: Model | None = None
    include_dirs: IncludeDirs | None = None
    browse: Browse | None = None
    background: Background | None = None


class FetchArguments(Arguments):
    cache_key: str
    chunk_index: Annotated[int, msgspec.Meta(ge=1)]


async def _ask_gemini(call: ToolCall, arguments: GeminiEditArguments) -> Reply:
    def first_chunk(job: Job) -> Page:
        """Where the host would cut a chunk, the edits come in pages instead."""
        if job.status == "running":
            return shown(job)
        chunks = _chunks(job)
        is_cut = any(pages_within(call.host.limits, chunk)[1:] for chunk in chunks)
        return shown(job) if is_cut else chunks[0]

    fields = request_fields(arguments)
    fields["prompt"] = _FILE_PREFIX.sub("@", arguments.prompt)
    request = EditRequest(provider="gemini", **fields)
    return await run_job(call, request, arguments.background, first_chunk)


async def _fetch(call: ToolCall, arguments: FetchArguments) -> Reply:
    """The key is the id of the job."""
    key, index, chunks = arguments.cache_key, arguments.chunk_index, []
    with contextlib.suppress(InvalidInputError):
        job = await call.service.history.find(key)
        chunks = _chunks(job) if isinstance(job.result, Proposal) else []
    if not chunks:
        return Reply(f"Cache miss: nothing is kept under {key[:80]!r}. Call ask-gemini-edit again.")
    if index > len(chunks):
        return Reply(f"Invalid chunk index: {index}. The valid range is 1 to {len(chunks)}.")
    return Reply(chunks[index - 1].text, chunks[index - 1].fields)


def _chunks(job: Job) -> list[Page]:
    proposal: Proposal = job.unwrap()
    groups = chunked(proposal.edits)
    chunks = [Chunk(proposal, edits, n, len(groups), job.id) for n, edits in enumerate(groups, 1)]
    if len(chunks) <= 1:
        chunks = [Chunk(proposal, proposal.edits)]
    return [Page(chunk_text(chunk), chunk_fields(chunk)) for chunk in chunks]


ASK_CODEX_EDIT = Tool(
    name="ask-codex-edit",
    title="Ask Codex (Edit Mode)",
    description=_DESCRIPTION.format("Codex"),
    hints=ASKS_READ_ONLY,
    arguments=CliArguments,
    run=as_job(EditRequest, provider="codex"),
)
ASK_GEMINI_EDIT = Tool(
    name="ask-gemini-edit",
    title="Ask Gemini (Edit Mode)",
    description=_DESCRIPTION.format("Gemini"),
    hints=ASKS,
    arguments=GeminiEditArguments,
    run=_ask_gemini,
)
FETCH_CHUNK = Tool(
    name="fetch-chunk",
    title="Fetch Chunk",
    description="Get a further chunk of the edits from ask-gemini-edit.",
    hints=Hints(read_only=True, idempotent=True, open_world=False),
    arguments=FetchArguments,
    run=_fetch,
)
