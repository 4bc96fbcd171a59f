"""Posting a review: its new findings inline, and then the one summary.

Either write may fail unseen, so what is on the pull request decides what is still to be sent.
"""

import contextlib
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence

import trio
from attrs import evolve

from askllm.code_hosts.base import Draft, RejectedError, UncertainError
from askllm.core.errors import AskError, AuthError
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.core.text import counted
from askllm.features.review import comments
from askllm.features.review.anchors import anchor_of
from askllm.features.review.markers import FINDING, SUMMARY, Note, Posted, marker, marker_within
from askllm.features.review.matching import Vocabulary, likeness
from askllm.features.review.memory import Memory, Remembered, filtered, sightings
from askllm.features.review.posting import for_posting, memory_for_posting
from askllm.features.review.pull_request import Opened
from askllm.features.review.result import Review, ReviewFinding

SENDS = 3  # of a write that seems to have had no effect
LOOKS = (1, 4)  # seconds before each look at whether it had: a host may finish after its error


async def publish(
    opened: Opened, review: Review, memory: Memory, request: ReviewRequest, settings: Settings
) -> Review:
    """The review, with what became of posting it. No failure to post is raised."""
    post = _Post(opened, review, memory, request, settings)
    async with contextlib.aclosing(opened.host):
        try:
            await post.run()
        except AskError as error:
            post.error = post.error or error
    outcome = evolve(
        opened.described,
        posted=post.count,
        error=post.error,
        read_only=opened.pull.read_only and isinstance(post.error, AuthError),
    )
    return evolve(review, pull_request=outcome, warnings=(*review.warnings, *post.warnings))


class _Post:
    def __init__(
        self,
        opened: Opened,
        review: Review,
        memory: Memory,
        request: ReviewRequest,
        settings: Settings,
    ) -> None:
        self.count: int | None = 0  # of inline comments; None if there is nothing to post
        self.error: AskError | None = None
        self.warnings: list[str] = []
        self._opened, self._host, self._pull = opened, opened.host, opened.pull
        self._now = opened.posted
        self._root = review.context.root
        self._review = for_posting(review, settings.environ)
        self._memory = memory_for_posting(memory, self._root, settings.environ)
        self._request = request
        self._words = Vocabulary()

    async def run(self) -> None:
        await self._look()
        owed = await self._post_new(self._unposted())
        if await self._is_stale():
            moved = f"The pull request has moved on from {self._pull.head[:12]}"
            if self._now.summary:
                self.warnings.append(f"{moved}, so its summary was left as it is.")
                self.count = self.count or None
                return
            self.warnings.append(f"{moved}, which this review is of.")
        await self._post_summary(owed)

    async def _post_new(self, findings: Sequence[ReviewFinding]) -> Collection[str]:
        """Gives the fingerprints of those that a later run should try again."""
        owed: Collection[str] = [one.fingerprint for one in findings]
        try:
            # The diff is that of whichever head is the latest, so it is read first.
            drafts = await self._drafts(findings) if findings else {}
            if findings and await self._is_stale():
                return owed
            if not (owed := drafts.keys()):
                return ()
            await self._post_inline(drafts)
            self.count = len(drafts)
        except RejectedError as error:
            self.warnings.append(f"The inline comments went in the summary instead: {error}")
            owed = ()
        except AskError as error:
            self.error = error
        await self._look()
        return owed

    async def _look(self) -> None:
        self._now = await Posted.read(self._host, self._pull.key)

    async def _is_stale(self) -> bool:
        return await self._host.latest_head() != self._pull.head

    async def _surely(self, send: Callable[[], Awaitable[None]], took: Callable[[], bool]) -> None:
        for left in reversed(range(SENDS)):
            try:
                return await send()
            except UncertainError:
                for pause in LOOKS:
                    await trio.sleep(pause)
                    await self._look()
                    if took():
                        return None
                if not left:
                    raise
        return None

    def _are_alike(self, one: ReviewFinding, other: ReviewFinding) -> bool:
        ours, theirs = sightings(one, self._words), sightings(other, self._words)
        is_alike = any(likeness(a, b, lines_moved=True) >= 1 for a in ours for b in theirs)
        return is_alike and one.secret == other.secret

    def _links(self) -> dict[str, str]:
        """Each finding's inline comment. A run beside this one may have named it otherwise."""
        review = self._review
        links = {one.finding.fingerprint: comment.url for comment, one in self._now.inline}
        every = (*review.findings, *review.not_repeated, *review.fixed, *review.dismissed)
        known = {one.fingerprint for one in every}
        known |= {one.finding.fingerprint for one in self._memory.findings}
        for comment, other in self._now.inline:
            if other.finding.fingerprint not in known:
                free = (one for one in review.findings if one.fingerprint not in links)
                if twin := next((one for one in free if self._are_alike(one, other.finding)), None):
                    links[twin.fingerprint] = comment.url
        return links

    def _unposted(self) -> list[ReviewFinding]:
        """Those that are new to the pull request, though this machine may have seen them before."""
        summarized = (one for one in self._now.summarized.findings if not one.is_fixed)
        told = {one.finding.fingerprint for one in summarized} - {*self._now.note.owed}
        told |= self._links().keys()
        return [one for one in self._review.findings if one.fingerprint not in told]

    async def _drafts(self, findings: Iterable[ReviewFinding]) -> dict[str, Draft]:
        """By fingerprint."""
        host, patches, drafts = self._host, await self._host.patches(), {}
        kept = {one.finding.fingerprint: one for one in self._memory.findings}
        for finding in findings:
            place = finding.place
            if not (place and (anchor := anchor_of(place, patches.get(place.file, "")))):
                continue
            suggest = host.suggestion if anchor.is_exact else None
            remembered = kept.get(finding.fingerprint) or Remembered(finding=filtered(finding))
            text = host.scrubbed(comments.inline_text(self._review, finding, suggest))
            hidden = marker(Note(pull=self._pull.key), Memory(findings=(remembered,)))
            body = f"{FINDING}\n\n{text}\n\n{hidden}"
            if len(body.encode()) <= host.most_bytes:
                lines = {"line": anchor.line, "end_line": anchor.end_line}
                draft = Draft(path=place.file, removed=place.removed, body=body, **lines)
                drafts[finding.fingerprint] = draft
            if len(drafts) == host.most_inline:
                break
        return drafts

    async def _post_inline(self, drafts: dict[str, Draft]) -> None:
        def left() -> list[Draft]:
            links = self._links()
            return [draft for fingerprint, draft in drafts.items() if fingerprint not in links]

        async def send() -> None:
            await self._host.post_review(self._pull.head, comments.review_text(len(left())), left())

        await self._surely(send, lambda: not left())

    async def _post_summary(self, owed: Iterable[str]) -> None:
        body = self._summary(owed)

        def took() -> bool:
            return bool(self._now.summary and self._now.summary.body.strip() == body)

        async def send() -> None:
            await self._host.post_summary(body, self._now.summary)

        if not took():
            await self._surely(send, took)

    def _summary(self, owed: Iterable[str]) -> str:
        review, links, memory = self._review, self._links(), self._with_others()
        standing = [one.finding for one in memory.findings if not one.is_fixed]
        least = self._request.min_confidence or 0
        doubtful = {one.fingerprint for one in standing if one.confidence < least}  # and so hidden
        still_owed = {*owed, *doubtful, *self._now.note.owed} & {
            one.fingerprint for one in standing
        }
        note = Note(
            pull=self._pull.key,
            seen=max((comment.id for comment, _ in self._now.inline), default=0),
            owed=tuple(sorted(still_owed - links.keys())),
            obeyed=self._opened.recalled.obeyed,
        )
        hidden, forgotten = marker_within(note, memory, self._host.most_bytes * 3 // 5)
        if forgotten:
            lost = counted(forgotten, "finding")
            self.warnings.append(f"The summary has no room to remember the mildest {lost}.")
        told = (*review.findings, *review.not_repeated, *review.dismissed)
        reasons = {one.fingerprint: one.reason for one in memory.dismissals}
        named = {one.fingerprint for one in told} | reasons.keys() | doubtful
        text = comments.summary_text(
            evolve(review, warnings=(*self.warnings, *review.warnings)),
            links,
            elsewhere=[one for one in standing if one.fingerprint not in named],
            reasons=reasons,
            is_narrowed=bool(self._request.paths),
            room=self._host.most_bytes - len(hidden) - len(SUMMARY) - 4,
        )
        return f"{SUMMARY}\n\n{self._host.scrubbed(text)}\n\n{hidden}"

    def _with_others(self) -> Memory:
        """With what another run has posted since this one began. Only replies dismiss here."""
        ours = self._memory.findings
        known = {one.finding.fingerprint for one in (*ours, *self._opened.posted.findings)}
        others = (
            other
            for other in self._now.findings
            if other.finding.fingerprint not in known
            and not any(self._are_alike(one.finding, other.finding) for one in ours)
        )
        dismissals = self._opened.recalled.memory.dismissals
        return evolve(self._memory, findings=(*ours, *others), dismissals=dismissals)
