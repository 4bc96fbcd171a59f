"""Both versions of a changed file in full, from one of them and the hunks between the two."""

from typing import NamedTuple

from askllm.context.patch import Change


class Versions(NamedTuple):
    old: list[str]
    new: list[str]


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def versions_of(change: Change, text: str) -> Versions | None:
    """`text` is either version. None if it fits the hunks neither way."""
    if change.added or change.deleted:
        whole = [line.text for line in change.lines]
        return Versions([], whole) if change.added else Versions(whole, [])
    given = lines_of(text)
    # Lines that were added at the end leave the old side fitting too, and removed ones the new.
    marks = [line.mark for line in change.lines]
    for mark in "+-" if marks.count("+") > marks.count("-") else "-+":
        if (other := _other_version(change, given, mark)) is not None:
            return Versions(given, other) if mark == "-" else Versions(other, given)
    return None


def new_version(change: Change, old: str) -> Versions | None:
    given = lines_of(old)
    new = _other_version(change, given, "-")
    return None if new is None else Versions(given, new)


def _other_version(change: Change, given: list[str], own_mark: str) -> list[str] | None:
    other: list[str] = []
    at = 0
    for number, mark, text in change.lines:
        is_given_number = (mark == "-") == (own_mark == "-")
        gap = number - 1 - (at if is_given_number else len(other))
        if not 0 <= gap <= len(given) - at:
            return None
        other += given[at : at + gap]
        at += gap
        if mark in (" ", own_mark):
            if given[at : at + 1] != [text]:
                return None
            at += 1
        if mark != own_mark:
            other.append(text)
    return other + given[at:]
