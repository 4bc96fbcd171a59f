"""`ask-codex-edit`, `ask-gemini-edit` and `fetch-chunk`."""

import re
import secrets
from typing import Annotated, Any

import msgspec
import trio

from askllm.context.selection import Selection
from askllm.context.workspace import resolve_workspace
from askllm.core.job import Job
from askllm.core.question import Question
from askllm.core.text import well_formed
from askllm.features.attaching import prepare
from askllm.features.edits.result import Proposal, chunked
from askllm.features.edits.wording import Chunk, chunk_fields, chunk_text
from askllm.frontends.mcp.arguments import Arguments, IncludeDirs, Model, Prompt
from askllm.frontends.mcp.job_results import Background, pages_for, run_job
from askllm.frontends.mcp.roots import host_roots
from askllm.frontends.mcp.tool import Hints, Reply, Request, Tool
from askllm.frontends.mcp.tools.single import CliArguments
from askllm.frontends.results.jobs import shown
from askllm.frontends.results.paging import Page
from askllm.service.plans import editing
from askllm.service.work import Work

KEPT_SECONDS = 600
KEPT_SETS = 50

_FILE_PREFIX = re.compile(r"(?<!\S)file:(?!//)(?=\S)")
_DESCRIPTION = "Have {} propose edits, each checked against its file. Nothing is written."


class GeminiEditArguments(Arguments):
    prompt: Prompt
    model: Model | None = None
    include_dirs: IncludeDirs | None = None
    background: Background | None = None


class FetchArguments(Arguments):
    cache_key: str
    chunk_index: Annotated[int, msgspec.Meta(ge=1)]


class Shelf:
    """The chunks of recent proposals. In memory, so that a key is never a path."""

    def __init__(self) -> None:
        self._sets: dict[str, tuple[float, list[Chunk]]] = {}

    def put(self, proposal: Proposal) -> Chunk:
        """Give the first chunk, and keep all if there are more."""
        groups = chunked(proposal.edits)
        if len(groups) <= 1:
            return Chunk(proposal, proposal.edits)
        key = secrets.token_hex(4)
        chunks = [Chunk(proposal, edits, n, len(groups), key) for n, edits in enumerate(groups, 1)]
        self._sets[key] = (trio.current_time() + KEPT_SECONDS, chunks)
        self._sets = dict(list(self._sets.items())[-KEPT_SETS:])
        return chunks[0]

    def get(self, key: str) -> list[Chunk]:
        expiry, chunks = self._sets.get(key, (0, []))
        return chunks if trio.current_time() < expiry else []


async def _plan(request: Request, provider: str, arguments: CliArguments) -> Work[Proposal]:
    client = request.client
    question = Question(
        provider=provider,
        prompt=well_formed(arguments.prompt),
        workspace=await resolve_workspace(client.settings, roots=await host_roots(request.context)),
        model=(arguments.model or "").strip() or None,
        session_id=arguments.session_id,
        include_dirs=None if arguments.include_dirs is None else tuple(arguments.include_dirs),
    )
    prepared = await prepare(client.router, client.settings, question, [question], Selection())
    return editing(client.router, prepared)


def _page(chunk: Chunk) -> Page:
    return Page(chunk_text(chunk), chunk_fields(chunk))


async def _ask_codex(request: Request, arguments: CliArguments) -> Reply:
    return await run_job(request, await _plan(request, "codex", arguments), arguments.background)


ASK_CODEX_EDIT = Tool(
    name="ask-codex-edit",
    title="Ask Codex (Edit Mode)",
    description=_DESCRIPTION.format("Codex"),
    hints=Hints(read_only=True, destructive=False, idempotent=False, open_world=True),
    arguments=CliArguments,
    reports_progress=True,
    run=_ask_codex,
)


def gemini_edit_tools() -> tuple[Tool[Any], Tool[Any]]:
    """`ask-gemini-edit`, and the `fetch-chunk` that shares its shelf."""
    shelf = Shelf()

    async def ask(request: Request, arguments: GeminiEditArguments) -> Reply:
        prompt = _FILE_PREFIX.sub("@", arguments.prompt)
        given = CliArguments(
            prompt=prompt, model=arguments.model, include_dirs=arguments.include_dirs
        )

        def first_chunk(job: Job) -> Page:
            """Where the host would cut a chunk, the edits come in pages instead."""
            if job.status == "running":
                return shown(job)
            first = shelf.put(job.unwrap())
            pages = [_page(chunk) for chunk in shelf.get(first.key or "") or [first]]
            return shown(job) if any(pages_for(request, page)[1:] for page in pages) else pages[0]

        work = await _plan(request, "gemini", given)
        return await run_job(request, work, arguments.background, first_chunk)

    async def fetch(request: Request, arguments: FetchArguments) -> Reply:
        chunks, index = shelf.get(arguments.cache_key), arguments.chunk_index
        if not chunks:
            return Reply(
                f"Cache miss: nothing is kept under {arguments.cache_key[:80]!r}. Chunks last "
                f"{KEPT_SECONDS // 60} minutes; call ask-gemini-edit again."
            )
        if index > len(chunks):
            return Reply(f"Invalid chunk index: {index}. The valid range is 1 to {len(chunks)}.")
        page = _page(chunks[index - 1])
        return Reply(page.text, page.fields)

    return (
        Tool(
            name="ask-gemini-edit",
            title="Ask Gemini (Edit Mode)",
            description=_DESCRIPTION.format("Gemini"),
            hints=Hints(read_only=False, destructive=False, idempotent=False, open_world=True),
            arguments=GeminiEditArguments,
            reports_progress=True,
            run=ask,
        ),
        Tool(
            name="fetch-chunk",
            title="Fetch Chunk",
            description="Get a further chunk of the edits from ask-gemini-edit.",
            hints=Hints(read_only=True, idempotent=True, open_world=False),
            arguments=FetchArguments,
            reports_progress=True,
            run=fetch,
        ),
    )
