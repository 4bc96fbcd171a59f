"""A second seat's look at what one alone reported: whom to ask about what, and what comes of it.

inquiries → (the review asks each) → with_checks

A check never drops a finding.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import trio
from attrs import Factory, evolve, frozen

from askllm.actors.admission import listed_as
from askllm.context.attachment import Attachment, Piece
from askllm.context.secrets import redact
from askllm.context.visibility import OwnRules
from askllm.core.errors import AskError
from askllm.core.models import family_of, provider_of
from askllm.core.panel import Outcome, Seat
from askllm.core.question import Question
from askllm.core.receipt import Sent
from askllm.core.settings import Settings
from askllm.core.text import counted, shortened
from askllm.features.attaching import attach, room_for
from askllm.features.review import check_form
from askllm.features.review.check_code import around, from_file, is_in
from askllm.features.review.check_form import Verdict, count_verdicts, read_verdicts
from askllm.features.review.citations import sources_of, tree_for, whole_files
from askllm.features.review.merging import joined, rank
from askllm.features.review.quotations import Source, cite
from askllm.features.review.result import Check, ReviewFinding, Wording
from askllm.features.steps import Steps

__all__ = ["Inquiry", "Seen", "count_verdicts", "inquiries", "with_checks"]

_AROUND = (25, 3)  # lines to either side of a finding, and in a small window
_REASON_CHARS = 2000


@frozen(kw_only=True, eq=False)
class Inquiry:
    """One call. Findings are known by a wording, which is the same however they are merged."""

    seat: Seat
    part: int
    question: Question
    claims: tuple[Wording, ...]  # numbered from 1
    own: tuple[Wording, ...]  # the checker's, numbered on
    left_out: int = 0  # claims for which its window had no room
    beyond: tuple[Sent, ...] = ()  # lines that it is sent of files which the review did not send
    # Whether each quotation exists. The disk may change between one result and the next.
    exists: dict[str, bool] = Factory(dict)


class Seen(NamedTuple):
    """What a seat had before it when it answered a part."""

    sent: Sequence[Piece]
    read: Collection[str]


@frozen
class _Checker:
    seat: Seat
    template: Question
    vendor: str
    names: tuple[str, ...]  # under which a policy may list it
    files: Mapping[str, Source]  # that it may see, of those whose quoted lines were not sent
    closed: Collection[str]  # of the files that others read
    own_rules: OwnRules

    def may_see(self, pieces: Iterable[Piece]) -> bool:
        return not any(
            one.policy.forbidding(self.names) or self.own_rules.forbid(one) for one in pieces
        )


async def inquiries(
    steps: Steps[Any],
    findings: Sequence[ReviewFinding],
    seats: Mapping[Seat, Question],
    parts: Sequence[Sequence[Piece]],
    code: Attachment,
    seen: Mapping[tuple[Seat, int], Seen],
    spent: Collection[Seat] = (),  # out of quota or the like, so asked only for want of another
) -> tuple[list[Inquiry], list[str]]:
    """And warnings. `seats` have answered. `code` is all that the review sent, with its context."""
    lone = [one for one in findings if one.support == "single" and not one.is_own]
    lone = [one for one in lone if one.is_at_least("medium") and one.lead.seat in seats]
    if len(seats) < 2 or not lone:
        return [], []
    sent = defaultdict(list)
    for piece in code.pieces:
        sent[piece.path].append(piece)
    places = [one.place for one in lone if one.place]
    unsent = {one.file for one in places if not is_in(sent.get(one.file, ()), one)}
    answers = {(one.lead.seat, one.lead.part) for one in lone}
    read = {path for answer in answers for path in seen[answer].read}
    checkers = {
        seat: await _checker(steps, seat, seats[seat], code, unsent, read) for seat in seats
    }

    def may_check(checker: _Checker, finding: ReviewFinding) -> bool:
        """A claim may tell, in any words, of whatever its author has seen."""
        theirs, place = seen[finding.lead.seat, finding.lead.part], finding.place
        if not checker.may_see(theirs.sent) or any(one in checker.closed for one in theirs.read):
            return False
        if place and place.file not in sent:
            return place.file in checker.files
        return checker.may_see(sent[place.file] if place else ())

    batches = defaultdict(list)
    for finding in sorted(lone, key=rank):
        author = checkers[finding.lead.seat]
        others = [one for one in checkers.values() if one is not author and may_check(one, finding)]
        if others:
            checker = min(others, key=lambda one: (one.seat in spent, one.vendor == author.vendor))
            batches[finding.lead.part, [*seats].index(checker.seat)].append(finding)

    in_file = defaultdict(list)
    for finding in findings:
        if finding.place:
            in_file[finding.place.file].append(finding)
    asked = [
        await _inquiry(steps, [*checkers.values()][at], part, claims, in_file, parts, sent, code)
        for (part, at), claims in sorted(batches.items())
    ]
    if unchecked := len(lone) - sum(map(len, batches.values())):
        cause = "no other seat may see all the code behind it"
        return asked, [f"{counted(unchecked, 'finding')} could not be cross-checked: {cause}."]
    return asked, []


async def _checker(
    steps: Steps[Any],
    seat: Seat,
    template: Question,
    code: Attachment,
    unsent: set[str],
    read: set[str],
) -> _Checker:
    provider = steps.directory.find(template.provider, template.harness)
    model = template.model or provider.settings.text(provider.spec.models.default)
    vendor = (provider_of(model) or family_of(model)) if model else template.provider
    names = listed_as(template.provider, provider.spec)
    own_rules = provider.withheld(template)
    paths = () if template.browse == "none" else unsent
    files = await whole_files(steps.settings, code, paths, names, own_rules)
    closed = read
    if read:
        with contextlib.suppress(AskError):
            withholds = (
                await tree_for(steps.settings, code, names, own_rules)
            ).visibility.withholds
            closed = await trio.to_thread.run_sync(lambda: {*filter(withholds, read)})
    return _Checker(seat, template, vendor, names, files, closed, OwnRules(own_rules, code.root))


async def _inquiry(
    steps: Steps[Any],
    checker: _Checker,
    part: int,
    claims: Sequence[ReviewFinding],
    in_file: Mapping[str, Sequence[ReviewFinding]],
    parts: Sequence[Sequence[Piece]],
    sent: Mapping[str, Sequence[Piece]],
    code: Attachment,
) -> Inquiry:
    template = evolve(checker.template, prompt="", output_schema=check_form.SCHEMA, warnings=())
    room = await room_for(steps.directory, template)
    asked = check_form.fitting([(one, one.lead) for one in claims], room // 4)
    places = defaultdict(list)
    for finding, _ in asked:
        if finding.place:
            places[finding.place.file].append(finding.place)
    said = (
        (finding, next(one for one in finding.wordings if one.seat == checker.seat))
        for path in places
        for finding in in_file[path]
        if checker.seat in finding.reported_by
    )
    own = check_form.fitting([*said], room // 8)
    template = evolve(template, prompt=check_form.instructions(asked, own))

    # A defect that shows outside the change, or at no known place, has its cause in the change.
    needs_change = any(not one.place or one.in_change is False for one, _ in asked)
    more = [one for one in code.pieces if one.related == "rules" and _governs(one, places)]
    more += (one for one in parts[part] if needs_change and not one.related)
    more = [one for one in more if checker.may_see([one])]
    for lines in _AROUND:
        read = [from_file(checker.files[p], places[p], lines) for p in places if p in checker.files]
        whole = [piece for path in places for piece in sent.get(path, ())]
        shown = [*filter(None, (around(one, places[one.path], lines) for one in whole)), *read]
        if sum(piece.cost for piece in shown) <= room // 2:
            break
    pieces = {piece.digest: piece for piece in (*shown, *more)}
    attachment = Attachment(
        root=code.root,
        commit=code.commit,
        compared=code.compared,
        pieces=tuple(pieces.values()),
        # The reader must withhold these too, and only the diff tells that a file was `.env`.
        omitted=tuple(one for one in code.omitted if one.reason in ("secret", "excluded")),
    )
    question, got = await attach(steps.directory, template, attachment)
    return Inquiry(
        seat=checker.seat,
        part=part,
        question=question,
        claims=tuple(wording for _, wording in asked),
        own=tuple(wording for _, wording in own),
        left_out=len(claims) - len(asked),
        beyond=tuple(Sent(piece.path, piece.size) for piece in read if piece in got.pieces),
    )


def _governs(rules: Piece, paths: Iterable[str]) -> bool:
    folder = rules.path[: rules.path.rfind("/") + 1]
    return any(path.startswith(folder) for path in paths)


async def with_checks(
    settings: Settings,
    code: Attachment,
    findings: Sequence[ReviewFinding],
    answered: Sequence[tuple[Inquiry, Outcome]],
) -> tuple[list[ReviewFinding], list[str]]:
    """The findings with what the checkers made of them, in their order, and the warnings."""
    now = dict(enumerate(findings))
    holder = {wording: at for at, finding in now.items() for wording in finding.wordings}
    read, warnings = [], list[str]()
    for inquiry, outcome in answered:
        verdicts, flaws = _verdicts(inquiry, outcome)
        read.append((inquiry, outcome, verdicts))
        warnings += (f"The cross-check by {inquiry.seat} {flaw}" for flaw in flaws)
    await _look_up_denials(settings, code, read, {one: now[at] for one, at in holder.items()})

    for inquiry, _, verdicts in read:
        for number, verdict in verdicts.items():
            at = holder.get(inquiry.claims[number - 1])
            if at is None or now[at].support == "agreed":
                continue
            same = holder.get(own) if (own := _same_as(inquiry, verdict)) else None
            if same is not None and _may_join(now[at], now[same]):
                now[at] = joined([now[at], now.pop(same)])
                holder |= dict.fromkeys(now[at].wordings, at)
            else:
                now[at] = evolve(now[at], check=_check(inquiry, verdict))
    return sorted(now.values(), key=rank), list(dict.fromkeys(warnings))


def _verdicts(inquiry: Inquiry, outcome: Outcome) -> tuple[dict[int, Verdict], list[str]]:
    """By their findings' numbers, and the ends of sentences about what went wrong."""
    flaws = []
    if inquiry.left_out:
        flaws.append(f"had no room for {inquiry.left_out:,} of the findings.")
    try:
        given = read_verdicts(outcome.unwrap().text)
    except AskError as error:
        is_cut = outcome.answer and outcome.answer.status != "complete"
        cause = "The answer was cut off." if is_cut else redact(error.cause).text
        return {}, [*flaws, f"failed, so its findings stand unchecked. {cause}"]
    count = len(inquiry.claims)
    if any(one.finding == 0 for one in given):  # then each verdict may be meant for the next
        return {}, [*flaws, "numbered the findings from 0, so they stand unchecked."]
    verdicts: dict[int, Verdict] = {}
    for one in sorted(given, key=lambda one: one.finding):
        if 1 <= one.finding <= count:
            first = verdicts.setdefault(one.finding, one)
            if first.verdict != one.verdict:
                verdicts[one.finding] = Verdict(one.finding, "unsure", reason="It said both.")
        elif not count < one.finding <= count + len(inquiry.own):
            flaws.append("judged a finding that it was not given.")
    if len(verdicts) < count:
        flaws.append(f"gave no verdict on {count - len(verdicts):,} of {count:,} findings.")
    return verdicts, flaws


async def _look_up_denials(
    settings: Settings,
    code: Attachment,
    read: Sequence[tuple[Inquiry, Outcome, Mapping[int, Verdict]]],
    findings: Mapping[Wording, ReviewFinding],
) -> None:
    """In what was sent, in the finding's file, and in the files that the checker read."""
    denials = []
    for inquiry, outcome, verdicts in read:
        seen = {one.path for one in outcome.context.read} if outcome.context else set()
        for number, verdict in verdicts.items():
            if verdict.verdict == "disputed" and verdict.evidence not in inquiry.exists:
                finding = findings.get(inquiry.claims[number - 1])
                own_file = {finding.place.file} if finding and finding.place else set()
                denials.append((inquiry, verdict.evidence, seen | own_file))
    if not denials:
        return
    files = await whole_files(settings, code, {path for *_, paths in denials for path in paths})

    def look_up() -> None:
        sources = sources_of(code)
        for inquiry, evidence, paths in denials:
            trio.from_thread.check_cancelled()
            _, place = cite(evidence, None, [files[path] for path in paths if path in files])
            inquiry.exists[evidence] = bool(place or sources.files_quoted(evidence))

    await trio.to_thread.run_sync(look_up)


def _same_as(inquiry: Inquiry, verdict: Verdict) -> Wording | None:
    at = (verdict.same_as or 0) - len(inquiry.claims) - 1
    return inquiry.own[at] if 0 <= at < len(inquiry.own) and verdict.verdict != "disputed" else None


def _may_join(one: ReviewFinding, other: ReviewFinding) -> bool:
    """Two findings of one seat stay two, even if a checker holds both to be its own."""
    in_one_file = one.place and other.place and one.place.file == other.place.file
    return bool(in_one_file) and {*one.reported_by}.isdisjoint(other.reported_by)


def _check(inquiry: Inquiry, verdict: Verdict) -> Check:
    evidence, reason = (
        shortened(redact(text).text, _REASON_CHARS) for text in (verdict.evidence, verdict.reason)
    )
    if verdict.verdict == "disputed" and not inquiry.exists[verdict.evidence]:
        reason = f"Denied without a quotation of code that exists. {reason}".strip()
        return Check(seat=inquiry.seat, verdict="unsure", reason=reason)
    return Check(seat=inquiry.seat, verdict=verdict.verdict, evidence=evidence, reason=reason)
