"""Reading what a seat said of one part, and adding its parts up to one report."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TypeVar

from attrs import evolve

from askllm.context.secrets import redact
from askllm.core.answer import Answer
from askllm.core.errors import AskError, BadOutputError
from askllm.core.panel import Outcome
from askllm.core.receipt import BROWSES, Sent
from askllm.core.text import shortened
from askllm.features.review.opinion import read_opinion
from askllm.features.review.plan import Assignment
from askllm.features.review.result import SeatReport, Wording

T = TypeVar("T")

_RESPONSE_CHARS = 20_000
_MOST_ERRORS = 3  # they can differ in no more than the id of a request
_SUMMARY_CHARS = 4_000  # of several parts together


def unasked(assignment: Assignment) -> SeatReport:
    return SeatReport(
        seat=assignment.seat,
        status="failed" if assignment.refusal else "not-asked",
        error=assignment.refusal,
        missed=assignment.missed,
        warnings=assignment.question.warnings,
        browse=assignment.browse,
    )


def read_answer(assignment: Assignment, outcome: Outcome) -> tuple[SeatReport, list[Wording]]:
    report = evolve(unasked(assignment), status="failed", duration_ms=outcome.duration_ms)
    if own := outcome.context:
        report = evolve(report, browse=own.browse, read=own.read, refused=own.refused)
        report = evolve(report, redactions=own.redactions)
        unseen = (one for one in own.omitted if one.reason == "no-vision")  # its server refused
        report = evolve(report, missed=tuple(dict.fromkeys((*report.missed, *unseen))))
    answer = outcome.result
    if isinstance(answer, AskError):
        return evolve(report, error=answer, warnings=()), []
    report = evolve(report, model=answer.model, usage=answer.usage, warnings=answer.warnings)
    try:
        payload = read_opinion(answer.text)
    except BadOutputError as flaw:
        cut_off = BadOutputError("The review was cut off.", "Try again with less code.")
        error = BadOutputError(_clean(flaw.cause), flaw.remedy)
        error = error if answer.status == "complete" else cut_off
        return evolve(report, error=error, response=_kept(answer)), []
    opinion = payload.value
    wordings = [
        Wording(
            seat=report.seat,
            severity=claim.severity,
            confidence=claim.confidence,
            title=_clean(claim.title),
            evidence=_clean(claim.evidence),
            recommendation=_clean(claim.recommendation),
            file=claim.file,
            line=claim.line,
            fix=_clean(claim.fix) if claim.fix else None,
            part=assignment.part,
        )
        for claim in dict.fromkeys(opinion.findings)  # a small model repeats itself
    ]
    whole = answer.status == "complete" and not (report.missed or payload.gaps)
    return evolve(
        report,
        status="complete" if whole else "partial",
        summary=_clean(opinion.summary),
        finding_count=len(wordings),
        parts_reviewed=1,
        response=_kept(answer) if payload.gaps else None,
        warnings=(*report.warnings, *map(_clean, (*payload.gaps, *payload.warnings))),
    ), wordings


def _kept(answer: Answer) -> str:
    return shortened(_clean(answer.text), _RESPONSE_CHARS)


def _clean(text: str) -> str:
    """A CLI can read a key from the project by itself, and a review is often posted in public."""
    return redact(text).text


def check_report(outcome: Outcome, beyond: tuple[Sent, ...]) -> SeatReport:
    """What a cross-check cost and read. `beyond` is what it was sent that the review was not."""
    own = outcome.context
    return SeatReport(
        seat=outcome.seat,
        status="complete" if outcome.answer else "failed",
        duration_ms=outcome.duration_ms,
        usage=outcome.answer.usage if outcome.answer else None,
        read=beyond + own.read if own else (),
        refused=own.refused if own else (),
        redactions=own.redactions if own else (),
    )


def added_up(parts: Sequence[SeatReport], checks: Sequence[SeatReport] = ()) -> SeatReport:
    """Its `checks` count only for what it spent and read. Errors after the first are warnings."""
    status = parts[0].status
    if any(part.status != status for part in parts):
        status = "partial" if any(part.reviewed for part in parts) else "not-asked"
    errors = [*{str(part.error): part.error for part in parts if part.error}.values()]
    calls = (*checks, *parts)
    usages = [call.usage for call in calls if call.usage]
    usage = reduce(operator.add, usages) if usages else None
    read = Counter[str]()
    for entry in (entry for call in calls for entry in call.read):
        read[entry.path] += entry.bytes
    summaries = _each_once([part.summary] for part in parts)
    responses = _each_once([part.response or ""] for part in parts)
    return SeatReport(
        seat=parts[0].seat,
        status=status,
        duration_ms=sum(call.duration_ms for call in calls),
        model=next((part.model for part in parts if part.model), None),
        summary=shortened(" ".join(summaries), _SUMMARY_CHARS) if parts[1:] else parts[0].summary,
        finding_count=sum(part.finding_count for part in parts),
        usage=usage and evolve(usage, fell_back=any(one.fell_back for one in usages)),
        error=errors[0] if errors else None,
        response=shortened("\n\n".join(responses), _RESPONSE_CHARS) or None,
        missed=_each_once(part.missed for part in parts),
        warnings=(*_each_once(part.warnings for part in parts), *map(str, errors[1:_MOST_ERRORS])),
        browse=max((part.browse for part in parts), key=(None, *BROWSES).index),
        read=tuple(Sent(path, size) for path, size in read.items()),
        refused=_each_once(call.refused for call in calls),
        redactions=_each_once(call.redactions for call in calls),
        parts_reviewed=sum(part.parts_reviewed for part in parts),
        parts_reused=sum(part.parts_reused for part in parts),
    )


def _each_once(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(one for group in groups for one in group if one))
