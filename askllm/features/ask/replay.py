"""Telling a model of a conversation that it was not part of, with the code that it was about."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, frozen

from askllm.actors.router import Router
from askllm.context.attachment import Attachment
from askllm.context.collect import collect
from askllm.context.selection import Selection
from askllm.core.errors import AskError
from askllm.core.job import Brief, Job
from askllm.core.question import Question
from askllm.core.receipt import listed
from askllm.core.settings import Settings
from askllm.features.attaching import Prepared, attach, room_for

_PREAMBLE = (
    "This conversation began earlier, perhaps with other models. Its turns so far are below, as a "
    "record. Each ends at </{tag}> and nowhere else. Reply to the message that follows them."
)
_FRAME_BYTES = 400  # the preamble
_TURN_BYTES = 250  # the tags around a turn
_LEAST_BYTES = 400  # of the last turn, however small the window


@frozen
class Turn:
    job: Job
    brief: Brief
    answer: str


async def replayed(
    router: Router, settings: Settings, turns: Sequence[Turn], prepared: Prepared
) -> Question:
    """The prepared question, after the earlier turns and with their code as well as its own."""
    (question,) = prepared.questions
    code, changes = await _gathered_again(settings, turns, prepared.attachment)
    room = await room_for(router, evolve(question, prompt=prepared.prompt))
    for_code = min(sum(piece.cost for piece in code.pieces), room // 2)
    record, cuts = _record(turns, room - for_code - _FRAME_BYTES)
    # What was left out for size is decided afresh, now that there is less room.
    warnings = (*cuts, *changes, *prepared.attachment.warnings)
    bare = evolve(question, prompt=f"{record}\n\n{prepared.prompt}", warnings=warnings)
    if not code.pieces:
        return bare
    whole, fitted = await attach(router, evolve(bare, context=None), code)
    if not (fitted.pieces or prepared.attachment.selection):  # the record alone is worth an answer
        return evolve(bare, warnings=whole.warnings)
    return evolve(whole, context=prepared.piped.listed_in(fitted.receipt))


def _record(turns: Sequence[Turn], room: int) -> tuple[str, list[str]]:
    """The newest turns that fit, and warnings of what is missing."""
    kept: list[Turn] = []
    for turn in reversed(turns):
        room -= len(turn.brief.prompt.encode()) + len(turn.answer.encode()) + _TURN_BYTES
        if room < 0:
            break
        kept.insert(0, turn)
    warnings = []
    if turns[0].brief.follows:
        warnings.append("The replay was shortened: its first turns are no longer stored.")
    if not kept:
        kept = [_squeezed(turns[-1], -room)]
        warnings.append("The replay was shortened to fit: the middle of its last turn is left out.")
    if dropped := len(turns) - len(kept):
        oldest = f"oldest {dropped} turns are" if dropped > 1 else "oldest turn is"
        warnings.append(f"The replay was shortened to fit: its {oldest} left out.")

    # To close its own delimiter, a turn would have to hold its own hash.
    content = "\0".join(f"{turn.brief.prompt}\0{turn.answer}" for turn in kept)
    tag = f"earlier-{hashlib.sha256(content.encode()).hexdigest()[:24]}"
    parts = [_PREAMBLE.format(tag=tag)]
    for turn in kept:
        speakers = ", ".join(seat.provider for seat in turn.job.seats) or "askllm"
        note = ' note="incomplete"' if turn.job.status == "partial" else ""
        parts.append(f'<{tag} from="user">\n{turn.brief.prompt}\n</{tag}>')
        parts.append(f'<{tag} from="{speakers}"{note}>\n{turn.answer}\n</{tag}>')
    return "\n\n".join(parts), warnings


def _squeezed(turn: Turn, excess: int) -> Turn:
    prompt, answer = turn.brief.prompt.encode(), turn.answer.encode()
    room = max(len(prompt) + len(answer) - excess, _LEAST_BYTES)
    for_prompt = min(len(prompt), max(room // 2, room - len(answer)))
    brief = evolve(turn.brief, prompt=_ends(prompt, for_prompt))
    return Turn(turn.job, brief, _ends(answer, room - for_prompt))


def _ends(text: bytes, size: int) -> str:
    if len(text) <= size:
        return text.decode()
    return (text[: size // 2] + b"\n[left out]\n" + text[-(size // 2) :]).decode(errors="ignore")


async def _gathered_again(
    settings: Settings, turns: Sequence[Turn], new: Attachment
) -> tuple[Attachment, list[str]]:
    """The new turn's code and then the earlier turns', and warnings of how theirs has changed."""
    found: dict[Selection, Attachment] = {}
    changed, gone = set(), set()
    for brief in (turn.brief for turn in reversed(turns) if turn.brief.digests):
        # A job that an earlier release stored has no pin, and its `diff` is all that is known.
        selection = Selection(brief.files, None if brief.pin else brief.diff, pin=brief.pin)
        if selection not in found:
            found[selection] = await _what_is_left(settings, new.root, selection)
        then, now = brief.digests, found[selection].inventory.digests
        if brief.pin and not brief.pin.compared:  # a patch's ids are only its author's word
            pieces = found[selection].pieces
            kept = (p for p in pieces if p.kind == "file" or now[p.path] == then.get(p.path))
            found[selection] = evolve(found[selection], pieces=tuple(kept))
            now = found[selection].inventory.digests
        gone |= then.keys() - now.keys()
        changed |= {path for path in now if now[path] != then.get(path)}
    every = (new, *found.values())
    unique = {(piece.label, piece.body): piece for each in every for piece in each.pieces}
    code = evolve(
        new,
        commit=next((each.commit for each in every if each.commit), None),
        compared=next((each.compared for each in every if each.compared), None),
        pieces=tuple(unique.values()),
        omitted=tuple(entry for each in every for entry in each.omitted),
    )
    news = {"Changed since the earlier turn, and sent as it is now": changed}
    news["Part of an earlier turn, but no longer to be had"] = gone
    return code, [f"{what}: {listed(paths)}." for what, paths in news.items() if paths]


async def _what_is_left(settings: Settings, root: Path, selection: Selection) -> Attachment:
    for part in (selection, Selection(selection.files)):  # the diff's revision may be gone
        with contextlib.suppress(AskError):
            return await collect(settings, root, part, missing_ok=True)
    return Attachment(root=root)
