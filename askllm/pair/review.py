"""One review from start to end: look at the file, ask, remember, and leave the verdict."""

import logging
import os
from datetime import datetime
from pathlib import Path
from typing import Any

import trio

from askllm.context.attachment import Line, Piece
from askllm.context.files import read_piece
from askllm.context.git import LARGEST_FILE
from askllm.core.errors import AskError, ModelError, QuotaError, RefusedError, UnavailableError
from askllm.core.receipt import Omitted
from askllm.core.requests import Caller
from askllm.features.review.prompt import Claim
from askllm.pair import cache, consent, journal, messages, pause, reviewer
from askllm.pair.cache import Reply
from askllm.pair.findings import findings_of, own_claims
from askllm.pair.git import ask_git
from askllm.pair.ledger import Ledger
from askllm.pair.marker import MARKER, has_marker
from askllm.pair.records import content_hash
from askllm.pair.reset_time import reset_of
from askllm.pair.scope import REASONS, Scope
from askllm.pair.session import Edit, Session, Verdict
from askllm.pair.settings import SEVERITIES, as_grave_as
from askllm.pair.view import is_over, view_of, with_changes
from askllm.service.service import open_service
from askllm.system.log import describe_bug

_log = logging.getLogger(__name__)

_VERDICTS = {"timeout": "timeout", "not-installed": "spawn_failed", "bad-output": "parse_failed"}
_LOGGED_CHARS = 800


class Review:
    def __init__(self, session: Session, edit: Edit) -> None:
        self._session, self._project, self._edit = session, session.project, edit
        self._path = self._project.relative(edit.file)
        self._ledger = Ledger(self._project)
        self._started = trio.current_time()
        self._digest = ""
        self._facts: dict[str, Any] = {}  # for the log, as they become known

    async def is_excluded(self) -> bool:
        """Whether the file is known not to need a review."""
        try:
            return await self._screened() is None
        except Exception:  # `run` meets it again, and reports it
            return False

    async def run(self) -> None:
        """Every failure ends as a verdict."""
        project = self._project
        if not has_marker(str(project.root)):
            return
        if consent.objection(project, explicit_only=self._edit.host == "pi"):
            return
        if pause.current(project):
            self._record(verdict="skipped", reason="pairing is paused")
            return
        try:
            # Before the text is read: if the two differ, the verdict counts as stale.
            self._digest = await trio.to_thread.run_sync(content_hash, self._edit.file)
            if (scope := await self._screened()) and (piece := await self._read(scope)):
                await self._review(piece)
        except AskError as error:
            self._fail(error)
        except OSError as error:
            self._fail(UnavailableError(str(error)))
        except Exception as bug:
            _log.error("a review failed: %s", describe_bug(bug))
            self._fail(UnavailableError(f"askllm has a bug ({describe_bug(bug)})"))

    async def _screened(self) -> Scope | None:
        scope = Scope(self._project)
        if scope.exclusions.forbids(scope.exclusions.target(MARKER)) == "secret":
            raise RefusedError(f"{MARKER} is a link to a secret file", "Replace the link.")
        for warning in scope.warnings:
            if self._session.is_open() and self._session.is_news(warning):
                self._record(level="warning", reason=warning)
                self._session.post(Verdict(f"codex-pair: {warning}"))
        if reason := await trio.to_thread.run_sync(scope.exclusion, self._edit.file):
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
                self._post(messages.not_reviewed(self._project, "SKIP", self._path, reason))
        elif not piece.lines or not any(line.text.strip() for line in piece.lines):
            self._record(verdict="skipped", reason="it is empty")
        else:
            return piece
        return None

    async def _review(self, piece: Piece) -> None:
        project, budget = self._project, self._project.settings.max_file_bytes
        file, landmarks = Path(self._edit.file), set(self._edit.landmarks.split())
        rows = await trio.to_thread.run_sync(with_changes, piece.lines, file, project.environ)
        view = await trio.to_thread.run_sync(view_of, piece, rows, budget, landmarks)
        own = await trio.to_thread.run_sync(self._own_claims, piece, rows)
        if partial := is_over(piece.lines, budget):
            self._record(level="info", reason=f"over {budget} bytes, so sent as {view.note}")
        async with open_service(environ=reviewer.environment(project)) as service:
            steps = service.steps_for(Caller(folder=project.root))
            question = await reviewer.question_about(steps, project, view, partial)
            self._facts = {"reviewer": question.provider, "model": question.model}
            self._facts["reasoningEffort"] = question.effort
            if reply := cache.recall(project, question):
                self._conclude(reply, own, rows, partial, cached=True)
                return
            answer = await reviewer.ask(steps, project, question, self._ledger.spend)
        usage = answer.usage
        self._facts["usage"] = {
            "inputTokens": usage.input_tokens,
            "cachedTokens": usage.cached_tokens,
            "outputTokens": usage.output_tokens,
        }
        reply = reviewer.reply_of(answer)
        for warning in reply.warnings:
            self._record(level="warning", reason=warning)
        if reply.is_whole:
            cache.keep(project, question, reply)
        pause.clear_failures(project)
        self._conclude(reply, own, rows, partial, cached=False)

    def _own_claims(self, piece: Piece, rows: list[Line]) -> list[Claim]:
        file = Path(self._edit.file)
        committed = ("cat-file", "-e", f"HEAD:./{file.name}")
        is_new = ask_git(file.parent, self._project.environ, *committed) is None
        return own_claims(piece, rows, is_new=is_new)

    def _conclude(
        self, reply: Reply, own: list[Claim], rows: list[Line], partial: bool, *, cached: bool
    ) -> None:
        found = findings_of([*own, *reply.opinion.findings], self._path, rows)
        entry = self._ledger.record(self._path, self._digest, self._session.name, found, not cached)
        graded = {name: [one for one in found if one.severity == name] for name in SEVERITIES}
        self._facts["model"] = reply.model
        self._record(
            verdict="cached" if cached else "concerns" if found else "none",
            contentHash=self._digest,
            fellBack=reply.fell_back,
            counts=messages.counts_of(found),
            durationMs=self._elapsed_ms(),
            originalDurationMs=reply.duration_ms if cached else None,
            concerns={k: [one.text[:_LOGGED_CHARS] for one in v] for k, v in graded.items()},
            concernHashes={k: [one.hash for one in v] for k, v in graded.items()},
        )
        surfaced = as_grave_as(self._project.settings.surface_threshold)
        unsettled = [one for one in found if not self._ledger.is_acknowledged(one)]
        shown = [one for one in unsettled if one.severity in surfaced]
        applies = {"fallback model": reply.fell_back, "cached": cached, "partial view": partial}
        applies["part of the answer unreadable"] = not reply.is_whole
        applies[f"{len(found) - len(unsettled)} acknowledged"] = len(unsettled) < len(found)
        tags = [tag for tag in applies if applies[tag]]
        message = messages.reviewed(self._project, entry, shown, tags, self._elapsed_ms() / 1000)
        self._post(message, findings=bool(shown))

    def _fail(self, error: AskError) -> None:
        project, reason, failures, paused = self._project, str(error), 0, None
        # A plan may lack the fallback model, and then the quota that led to it is the news.
        fallback_refused = isinstance(error, ModelError) and error.fell_back
        if isinstance(error, QuotaError) or fallback_refused:
            hint, moment = reset_of(error.cause, datetime.now().astimezone())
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
        self._post(messages.not_reviewed(project, verdict.upper(), self._path, reason, failures))
        if paused:
            self._session.post(Verdict(paused.describe()))
        self._ledger.record(self._path, self._digest, self._session.name, None, live=False)

    def _post(self, message: str, *, findings: bool = False) -> None:
        self._session.post(Verdict(message, findings, self._edit.file, self._digest))

    def _record(self, **fields: Any) -> None:
        edit = self._edit
        about = {"tool": edit.tool, "file": edit.file, "source": edit.host or None}
        journal.append(self._project, **fields, **about, **self._facts)

    def _elapsed_ms(self) -> int:
        return round((trio.current_time() - self._started) * 1000)
