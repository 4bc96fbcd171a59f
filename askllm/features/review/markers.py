"""askllm's memory of a pull request: hidden in its own comments, and in people's replies to them.

A comment is askllm's if its author is, and it begins and ends with the markers. So no copy or
quotation counts, even in a comment that another workflow posts under the same account.
"""

import base64
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from attrs import Factory, evolve, frozen

from askllm.code_hosts.base import CodeHost, Comment
from askllm.core.text import shortened
from askllm.features.review.memory import Dismissal, Memory, Remembered
from askllm.store import codec

SUMMARY, FINDING = "<!-- askllm summary -->", "<!-- askllm finding -->"

_MEMORY = re.compile(r"\n<!-- askllm memory 1 ([A-Za-z0-9+/=]+) -->\s*\Z")
_UNPACKED_BYTES = 2**24
_SLIM_CHARS = 200
_COMMAND = re.compile(r"^ {0,3}/askllm[ \t]+dismiss(?!\S)(.*)", re.MULTILINE | re.IGNORECASE)
_NOT_SAID = re.compile(r"^ {0,3}(`{3,}+|~{3,}+).*?(?:^ {0,3}\1|\Z)|<!--.*?(?:-->|\Z)", re.M | re.S)


@frozen(kw_only=True)
class Note:
    """What a marker holds beside the memory."""

    pull: str  # its key, so that a comment copied from another is nothing here
    seen: int = 0  # the last inline comment that the memory knows of
    owed: tuple[str, ...] = ()  # fingerprints that should have gone inline, and have not yet
    obeyed: tuple[str, ...] = ()  # the comments whose dismissals the memory has


class Inline(NamedTuple):
    comment: Comment
    remembered: Remembered


def marker(note: Note, memory: Memory) -> str:
    packed = zlib.compress(codec.encode(note) + b"\n" + memory.to_json(), 9)
    return f"<!-- askllm memory 1 {base64.b64encode(packed).decode()} -->"


def marker_within(note: Note, memory: Memory, room: int) -> tuple[str, int]:
    """And how many findings, the mildest, it had to forget."""
    memory = memory.bounded()
    standing = tuple(_slim(one) for one in memory.findings if not one.is_fixed)
    for smaller in (memory, evolve(memory, reviewed={})):
        if len(text := marker(note, smaller)) <= room:
            return text, 0
    kept, dismissals = standing, memory.dismissals
    while len(text := marker(note, Memory(findings=kept, dismissals=dismissals))) > room:
        if kept:
            kept = kept[: len(kept) * 9 // 10]
        else:
            dismissals, note = dismissals[: len(dismissals) * 9 // 10], Note(pull=note.pull)
    return text, len(standing) - len(kept)


def _slim(one: Remembered) -> Remembered:
    finding, place = one.finding, one.finding.place
    wordings = tuple(
        evolve(
            said,
            evidence="" if place else said.evidence,
            recommendation=shortened(said.recommendation, _SLIM_CHARS),
        )
        for said in finding.wordings
    )
    return evolve(one, finding=evolve(finding, wordings=wordings, fix=None))


def _unpacked(comment: Comment, pull: str) -> tuple[Note, Memory] | None:
    if not (found := _MEMORY.search(comment.body)):
        return None
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(found[1]), _UNPACKED_BYTES)
        first, _, rest = data.partition(b"\n")
        note, memory = codec.decode(first, Note), Memory.from_json(rest)
    except (ValueError, zlib.error):
        return None
    return (note, memory) if isinstance(note, Note) and note.pull == pull else None


@frozen(kw_only=True)
class Posted:
    """What askllm has on a pull request at one moment."""

    comments: Sequence[Comment]  # everyone's
    note: Note
    summary: Comment | None = None
    is_damaged: bool = False
    summarized: Memory = Factory(Memory)
    inline: tuple[Inline, ...] = ()

    @classmethod
    async def read(cls, host: CodeHost, pull: str) -> Self:
        comments = await host.comments()
        own = [one for one in comments if one.is_own and not one.reply_to]
        inline = tuple(
            Inline(one, found[1].findings[0])
            for one in own
            if one.is_inline and one.body.startswith(FINDING)
            if (found := _unpacked(one, pull)) and found[1].findings
        )
        nothing = cls(comments=comments, note=Note(pull=pull), inline=inline)
        summaries = [one for one in own if not one.is_inline and one.body.startswith(SUMMARY)]
        for one in summaries:  # the oldest, so that nothing posted later can take its place
            if found := _unpacked(one, pull):
                return evolve(nothing, summary=one, note=found[0], summarized=found[1])
        return evolve(nothing, summary=next(iter(summaries), None), is_damaged=bool(summaries))

    @property
    def findings(self) -> tuple[Remembered, ...]:
        """With those of inline comments that outlived their summary, or never got one."""
        known = {one.finding.fingerprint: one for one in self.summarized.findings}
        for comment, one in self.inline:
            if comment.id > self.note.seen:
                known.setdefault(one.finding.fingerprint, one)
        return tuple(known.values())


@frozen
class Recalled:
    memory: Memory
    obeyed: tuple[str, ...]
    warnings: tuple[str, ...]


async def recalled(posted: Posted, host: CodeHost) -> Recalled:
    """A dismissal holds as long as the comment that gave it is there. No marker can make one."""
    earlier = {one.fingerprint: one for one in posted.summarized.dismissals}
    every = (*(one.remembered for one in posted.inline), *posted.findings)
    findings = {one.finding.fingerprint: one.finding for one in every}
    threads = {comment.id: one.finding.fingerprint for comment, one in posted.inline}
    dismissals, obeyed, warnings = {}, [], []
    if posted.is_damaged:
        warnings.append(
            "The memory in askllm's summary is damaged, or is another version's. "
            "Only the findings of its inline comments are remembered."
        )
    for comment, words in _commands(posted.comments):
        if not await host.may_dismiss(comment):
            continue
        first, _, rest = words.partition(" ")
        name, reason = first.strip("`:,").lower(), rest
        if name not in findings and name not in earlier:
            name, reason = threads.get(comment.reply_to or 0, ""), words
        key = f"{'r' if comment.is_inline else 'c'}{comment.id}"
        if not (name and reason):
            warnings.append(
                f"A dismissal by {comment.author} lacks a known finding or a reason. Write "
                "`/askllm dismiss FINGERPRINT REASON`, or reply to the finding without the "
                "fingerprint."
            )
            continue
        # It covers the finding as it was then, and not one that has grown graver since.
        if name in earlier and (key in posted.note.obeyed or name not in findings):
            dismissals[name] = earlier[name]
        else:
            dismissals[name] = Dismissal.of(findings[name], reason)
        obeyed.append(key)
    memory = evolve(posted.summarized, findings=posted.findings, dismissals=(*dismissals.values(),))
    if earlier.keys() - dismissals.keys():  # one was withdrawn, so its file must be read again
        memory = evolve(memory, reviewed={})
    return Recalled(memory, tuple(obeyed), tuple(warnings))


def _commands(comments: Sequence[Comment]) -> Iterator[tuple[Comment, str]]:
    """Not those that are quoted, in code or hidden, nor any in a comment of askllm's."""
    for comment in comments:
        if "/askllm" in comment.body.lower() and not comment.body.startswith((SUMMARY, FINDING)):
            for words in _COMMAND.findall(_NOT_SAID.sub("\ufffd", comment.body)):
                yield comment, " ".join(words.split())
