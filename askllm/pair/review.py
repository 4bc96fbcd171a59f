"""What becomes of one edit: look at the file, request its review, and leave the verdict."""

import contextlib
import hashlib
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Any

import trio
from attrs import evolve

from askllm.context.attachment import Line, Piece
from askllm.context.exclusions import Exclusions
from askllm.context.files import read_piece
from askllm.context.git import LARGEST_FILE
from askllm.core.errors import (
    AskError,
    InvalidInputError,
    ModelError,
    QuotaError,
    RefusedError,
    UnavailableError,
)
from askllm.core.job import Origin
from askllm.core.question import EFFORTS
from askllm.core.receipt import Omitted
from askllm.core.requests import Caller, FileReviewRequest, ReviewerRequest
from askllm.core.settings import Settings
from askllm.features.receipts import browsing_fields, browsing_note
from askllm.features.review.one_file import FileReview, Reviewer, StillHolds
from askllm.pair import consent, pause, prompts, wording
from askllm.pair.claims import counting
from askllm.pair.ledger import Ledger, Reply
from askllm.pair.marker import FOLDER, MARKER, has_marker
from askllm.pair.project import Project
from askllm.pair.records import content_hash
from askllm.pair.reset_time import now_in, reset_of
from askllm.pair.scope import REASONS, Scope
from askllm.pair.session import Edit, Session, Verdict
from askllm.pair.settings import SEVERITIES, as_grave_as
from askllm.pair.view import edited_file
from askllm.providers.claude.provider import ALLOW_NESTED
from askllm.service.service import Service
from askllm.system.log import describe_bug

OpenService = Callable[[Mapping[str, str], Path], AbstractAsyncContextManager[Service]]

_log = logging.getLogger(__name__)

_VERDICTS = {"timeout": "timeout", "not-installed": "spawn_failed", "bad-output": "parse_failed"}
_LOGGED_CHARS = 800
_CHOOSING_HOSTS = ("codex", "gemini")  # in the others, the default reviewer is always Codex
_LOST = (
    "the daemon ended or stopped answering in mid-review, and a review is not paid for twice. "
    "The next edit is reviewed, or run `askllm review`"
)


def environment(project: Project) -> dict[str, str]:
    """The hook's, as the service should see it."""
    return {**project.environ, ALLOW_NESTED.name: "1"}  # the marker's reviewer, under any host


async def find_reviewer(
    project: Project, service: Service, host: str, *, probe: bool = False
) -> tuple[ReviewerRequest, Reviewer]:
    settings = project.settings
    try:
        service.parse_seat(settings.reviewer)
    except InvalidInputError as error:
        raise InvalidInputError(error.cause, f"Fix `reviewer` in {MARKER}.") from error
    request = ReviewerRequest(
        seat=settings.reviewer,
        model=settings.model,
        fallback_model=settings.fallback_model,
        effort=next((one for one in EFFORTS if one == settings.reasoning_effort), None),
        timeout=settings.timeout_ms / 1000 if settings.timeout_ms else None,
        probe=probe,
    )
    caller = Caller(folder=project.root)
    if host not in _CHOOSING_HOSTS or settings.names_reviewer:
        return request, await service.run(request, caller)
    writer = evolve(caller, origin=Origin(host=host))
    reviewer: Reviewer = await service.run(evolve(request, or_better=True), writer)
    return evolve(request, seat=reviewer.chosen or request.seat), reviewer


async def _store(work: Callable[..., None], *arguments: object) -> None:
    """In a thread, as it may wait for the database. A signal does not waste what was paid for."""
    with trio.CancelScope(shield=True):
        await trio.to_thread.run_sync(work, *arguments)


class Review:
    def __init__(self, session: Session, edit: Edit) -> None:
        self._session, self._project, self._edit = session, session.project, edit
        self._path = self._project.relative(edit.file)
        self._ledger = Ledger(self._project)
        self._started = time.monotonic()
        self._digest = ""
        self._whose = ""  # a tag that names the reviewer, if askllm chose it
        self._is_metered = False
        self._facts: dict[str, Any] = {}  # for the log, as they become known

    async def is_excluded(self) -> bool:
        """Whether the file is known not to need a review."""
        try:
            return await trio.to_thread.run_sync(self._screened) is None
        except Exception:  # `run` meets it again, and reports it
            return False

    async def run(self, open_service: OpenService) -> None:
        """Every failure ends as a verdict."""
        try:
            if not await trio.to_thread.run_sync(self._is_wanted):
                return
            # Before the text is read: if the two differ, the verdict counts as stale.
            self._digest = await trio.to_thread.run_sync(content_hash, self._edit.file)
            scope = await trio.to_thread.run_sync(self._screened)
            if scope and self._session.sent_mark(self._edit).exists():
                await _store(self._report_lost)
            elif scope and (piece := await self._read(scope)):
                await self._review(piece, scope, open_service)
        except AskError as error:
            await _store(self._fail, error)
        except OSError as error:
            await _store(self._fail, UnavailableError(str(error)))
        except Exception as bug:
            _log.error("a review failed: %s", describe_bug(bug))
            await _store(self._fail, UnavailableError(f"askllm has a bug ({describe_bug(bug)})"))
        with contextlib.suppress(OSError):
            self._session.sent_mark(self._edit).unlink()

    def _is_wanted(self) -> bool:
        project = self._project
        if not has_marker(str(project.root)):
            return False
        if consent.objection(project, explicit_only=self._edit.host == "pi"):
            return False
        if paused := pause.current(project):
            self._record(verdict="skipped", reason="pairing is paused")
        return not paused

    def _screened(self) -> Scope | None:
        scope = Scope(self._project)
        marked = Exclusions(Settings(self._project.environ), self._project.marked)
        if marked.forbids(marked.target(MARKER)) == "secret":
            raise RefusedError(f"{MARKER} is a link to a secret file", "Replace the link.")
        for warning in scope.warnings:
            if self._session.is_open() and self._session.is_news(warning):
                self._record(level="warning", reason=warning)
                self._session.post(Verdict(f"codex-pair: {warning}"))
        if reason := scope.exclusion(self._edit.file):
            self._record(verdict="skipped", reason=reason)
            return None
        return scope

    async def _read(self, scope: Scope) -> Piece | None:
        piece = await trio.to_thread.run_sync(
            read_piece, scope.exclusions, self._path, LARGEST_FILE
        )
        if not os.path.lexists(self._edit.file):
            self._record(verdict="skipped", reason="it was deleted")
        elif isinstance(piece, Omitted):
            self._record(verdict="skipped", reason=REASONS[piece.reason])
            if piece.reason in ("unreadable", "size"):
                reason = REASONS[piece.reason]
                self._post(wording.not_reviewed(self._project, "SKIP", self._path, reason))
        elif not piece.lines or not any(line.text.strip() for line in piece.lines):
            self._record(verdict="skipped", reason="it is empty")
        else:
            return piece
        return None

    async def _review(self, piece: Piece, scope: Scope, open_service: OpenService) -> None:
        project, settings = self._project, self._project.settings
        file, rows = await trio.to_thread.run_sync(edited_file, piece, self._edit, project)
        if file.is_partial:
            reason = f"over {settings.max_file_bytes} bytes, so sent as {file.note}"
            self._record(level="info", reason=reason)
        caller = Caller(folder=project.root)
        async with open_service(environment(project), project.root) as service:
            wanted, reviewer = await find_reviewer(project, service, self._edit.host)
            if reviewer.chosen:
                own = ", the host's own vendor" * reviewer.is_hosts_own
                self._whose = f"by {reviewer.seat.provider}{own}"
            self._facts = {"reviewer": reviewer.seat.provider, "model": reviewer.seat.model}
            self._facts["reasoningEffort"] = reviewer.effort
            facts = reviewer.seat, reviewer.effort, settings.context, file, piece.secrets
            key = hashlib.sha256(ascii(facts).encode()).hexdigest()
            cached = self._ledger.cached(key)
            request = FileReviewRequest(
                reviewer=wanted,
                file=file,
                guide=settings.context,
                guide_path=MARKER,
                asked_for=prompts.asked_for(self._session),
                admitted=scope.include.patterns,
                withheld=(*scope.ignore.patterns, f"/{FOLDER}/"),  # its log quotes other files
                known_context=cached.context if cached else None,
            )
            with contextlib.suppress(OSError):  # the session has ended
                self._session.sent_mark(self._edit).touch()
            result: FileReview | StillHolds = await service.run(request, caller)
        if isinstance(result, StillHolds):
            assert cached
            await _store(partial(self._conclude, cached, file.is_partial, cached=True))
        else:
            await _store(self._keep, result, key, rows, piece, file.is_partial)

    def _keep(
        self, result: FileReview, key: str, rows: list[Line], piece: Piece, is_partial: bool
    ) -> None:
        reply = self._reply(result, rows, piece)
        if reply.is_whole:
            self._ledger.cache(key, reply)
        pause.clear_failures(self._project)
        self._conclude(reply, is_partial, cached=False)

    def _reply(self, result: FileReview, rows: list[Line], piece: Piece) -> Reply:
        """Notes what the review cost, and then raises if it failed."""
        (report,) = result.review.seats
        if retry := result.retry:
            self._record(verdict="retried", reason=retry.cause, delayMs=round(retry.delay * 1000))
        with counting(self._project):
            for spent in result.spent:
                self._ledger.spend(spent)
        if usage := report.usage:
            self._facts["usage"] = {
                "inputTokens": usage.input_tokens,
                "cachedTokens": usage.cached_tokens,
                "outputTokens": usage.output_tokens,
            }
            self._is_metered = usage.billing == "metered"
        self._facts |= browsing_fields(report)
        if report.error:
            raise report.error
        assert usage
        for warning in filter(None, (*report.warnings, result.gap)):
            self._record(level="warning", reason=warning)
        note = browsing_note(report.browse, "The reviewer", in_review=True)
        return Reply(
            findings=wording.as_stored(result.review.findings, self._path, rows, piece.secrets),
            model=usage.model,
            fell_back=usage.fell_back or bool(retry and retry.fell_back),
            duration_ms=usage.duration_ms,
            is_whole=report.status == "complete",
            note=" ".join(filter(None, (note, result.gap))),
            context=result.context,
        )

    def _conclude(self, reply: Reply, is_partial: bool, *, cached: bool) -> None:
        found = reply.findings
        entry = self._ledger.record(self._path, self._digest, self._session.name, found, not cached)
        graded = {name: [one for one in found if one.severity == name] for name in SEVERITIES}
        self._facts["model"] = reply.model
        self._record(
            verdict="cached" if cached else "concerns" if found else "none",
            contentHash=self._digest,
            fellBack=reply.fell_back,
            counts=wording.counts_of(found),
            durationMs=self._elapsed_ms(),
            originalDurationMs=reply.duration_ms if cached else None,
            concerns={k: [one.text[:_LOGGED_CHARS] for one in v] for k, v in graded.items()},
            concernHashes={k: [one.hash for one in v] for k, v in graded.items()},
        )
        surfaced = as_grave_as(self._project.settings.surface_threshold)
        unsettled = [one for one in found if not self._ledger.is_acknowledged(one)]
        shown = [one for one in unsettled if one.severity in surfaced]
        applies = {"fallback model": reply.fell_back, "cached": cached, "partial view": is_partial}
        applies["part of the answer unreadable"] = not reply.is_whole
        applies[f"{len(found) - len(unsettled)} acknowledged"] = len(unsettled) < len(found)
        applies[self._whose] = bool(self._whose)
        applies["metered"] = self._is_metered
        tags = [tag for tag in applies if applies[tag]]
        message = wording.reviewed(self._project, entry, shown, tags, self._elapsed_ms() / 1000)
        message += f"\n\n[{reply.note}]" if reply.note else ""
        self._post(message, findings=not all(one.is_unfounded for one in shown))

    def _fail(self, error: AskError) -> None:
        project, reason, failures, paused = self._project, str(error), 0, None
        # A plan may lack the fallback model, and then the quota that led to it is the news.
        fallback_refused = isinstance(error, ModelError) and error.fell_back
        with counting(project):
            if isinstance(error, QuotaError) or fallback_refused:
                hint, moment = reset_of(error.cause, now_in(project.environ))
                until = moment.timestamp() if moment else None
                paused = pause.pause_for(project, "quota", reason, hint, until)
            elif (failures := pause.count_failure(project)) >= pause.FAILURES_ALLOWED:
                paused = pause.pause_for(project, "failures", reason)
        verdict = _VERDICTS.get(error.kind, "error")
        self._record(
            verdict=verdict,
            contentHash=self._digest,
            reason=reason,
            durationMs=self._elapsed_ms(),
            autoPaused=paused.kind if paused else None,
        )
        self._post(wording.not_reviewed(project, verdict.upper(), self._path, reason, failures))
        if paused:
            self._session.post(Verdict(paused.describe()))
        self._ledger.record(self._path, self._digest, self._session.name, None, live=False)

    def _report_lost(self) -> None:
        """No failure of the reviewer's, so it brings no pause nearer."""
        self._record(verdict="error", contentHash=self._digest, reason=_LOST)
        self._post(wording.not_reviewed(self._project, "ERROR", self._path, _LOST))
        self._ledger.record(self._path, self._digest, self._session.name, None, live=False)

    def _post(self, message: str, *, findings: bool = False) -> None:
        self._session.post(Verdict(message, findings, self._edit.file, self._digest))

    def _record(self, **fields: Any) -> None:
        edit = self._edit
        about = {"tool": edit.tool, "file": edit.file, "source": edit.host or None}
        self._project.write_log(**fields, **about, **self._facts)

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._started) * 1000)
