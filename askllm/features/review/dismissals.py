"""Where dismissals are kept: the user's in the database, and the team's in a file."""

import contextlib
import json
import re
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from askllm.core.errors import InvalidInputError
from askllm.core.text import counted
from askllm.features.review.branch import Branch
from askllm.features.review.memory import Dismissal
from askllm.features.review.subject import Subject
from askllm.store.memories import add_dismissals, dismissals_in
from askllm.system.toml_file import parse_toml, read_source, source_of

FILE_NAME = ".askllm-dismissed.toml"
VERSION = 1

# Git cannot merge two additions at one place, so each goes under its fingerprint's first digit.
_SECTION = "# -- {} --\n"
_NEW_FILE = (
    "# Findings that this team has accepted. `askllm dismiss --shared` adds one.\n"
    "# The numbered marks keep additions apart, so that branches merge.\n"
    f"version = {VERSION}\n\n" + "".join(map(_SECTION.format, "0123456789abcdef"))
)
_NEEDED, _OPTIONAL = ("file", "title", "reason", "severity"), ("advice", "secret", "lines")


def of_user(project: Path, db: sqlite3.Connection) -> list[Dismissal]:
    found = []
    for data in dismissals_in(project, db):
        with contextlib.suppress(ValueError, msgspec.DecodeError):  # then its finding comes back
            found.append(msgspec.json.decode(data, type=Dismissal))
    return found


def keep(project: Path, new: Iterable[Dismissal], db: sqlite3.Connection) -> None:
    add_dismissals(project, {one.fingerprint: msgspec.json.encode(one) for one in new}, db)


def on_disk(top: Path) -> list[Dismissal]:
    return parsed(read_source(top / FILE_NAME) or "", top / FILE_NAME)


async def of_team(branch: Branch, subject: Subject) -> tuple[list[Dismissal], list[str]]:
    """As they were before the change, and warnings. A file that is broken dismisses nothing."""
    code, name = subject.code, Path(FILE_NAME)
    patch, compared = code.selection.patch, code.compared
    base = (compared.target or compared.base) if compared else code.commit

    async def at(revision: str | None) -> list[Dismissal]:
        data = (await branch.read([FILE_NAME], revision)).get(FILE_NAME, b"")
        return parsed(source_of(data), name)

    try:
        if not code.compared and patch is None:
            return await at(None), []
        held = await at(base) if base else []
    except InvalidInputError as error:
        return [], [f"No shared dismissal was applied: {error}"]
    added = 0
    if patch is not None:  # which may be committed already
        gained = "\n".join(re.findall(r"^\+.*", patch, re.MULTILINE)) * (FILE_NAME in patch)
        held = [one for one in held if one.fingerprint not in gained]
        added = gained.count("[dismissed.")
    elif FILE_NAME in {branch.from_top(one.path) for one in code.pieces}:
        try:
            added = len({*await at(branch.revision)} - {*held})
        except InvalidInputError as error:
            return held, [f"After this change, no shared dismissal would be applied: {error}"]
    warning = (
        f"A change cannot dismiss its own findings: {FILE_NAME} is read from the base, which "
        f"lacks {counted(added, 'dismissal')} that this change has."
    )
    return held, [warning] * bool(added)


def parsed(text: str, source: Path) -> list[Dismissal]:
    if not (table := parse_toml(text, source)):
        return []
    if table.get("version") != VERSION:
        raise InvalidInputError(
            f"{source} does not begin with `version = {VERSION}`.",
            "If a newer askllm wrote it, update askllm.",
        )
    entries = table.get("dismissed", {})
    if not isinstance(entries, dict) or table.keys() - {"version", "dismissed"}:
        raise InvalidInputError(
            f"{source} has more than its version and tables named [dismissed.FINGERPRINT].",
            "Remove the rest.",
        )
    return [_entry(name, fields, source) for name, fields in entries.items()]


def _entry(name: str, fields: Any, source: Path) -> Dismissal:
    try:
        return msgspec.convert({**fields, "fingerprint": name}, Dismissal)
    except (msgspec.ValidationError, TypeError) as error:
        raise InvalidInputError(
            f"{source} has a mistake in [dismissed.{name[:40]}]: {error}.",
            "Correct it, or remove that table and dismiss the finding again.",
        ) from error


def with_entry(text: str, new: Dismissal, source: Path) -> str:
    """The file's text, with all else as it was written."""
    text = without_entry(text, new.fingerprint, source)
    if not parse_toml(text, source):
        text = f"{text.rstrip()}\n{_NEW_FILE}".lstrip()
    text = text.removesuffix("\n") + "\n"
    keys = *_NEEDED, *(key for key in _OPTIONAL if getattr(new, key))
    rows = "".join(f"{key} = {_toml(getattr(new, key))}\n" for key in keys)
    section = _SECTION.format(new.fingerprint[0])
    before, mark, after = text.partition(f"\n{section}")
    return f"{before}{mark}\n[dismissed.{new.fingerprint}]\n{rows}\n{after}".rstrip("\n") + "\n"


def without_entry(text: str, fingerprint: str, source: Path) -> str:
    """Comments stay. A TOML library would take those after the table with it."""
    entries = parsed(text, source)
    if len(others := [one for one in entries if one.fingerprint != fingerprint]) == len(entries):
        return text
    heading = rf"""^\n?[ \t]*\[\s*dismissed\s*\.\s*["']?{re.escape(fingerprint)}["']?\s*\].*\n?"""
    table = re.compile(rf"{heading}((?:(?![ \t]*\[).*\n?)*)", re.MULTILINE)
    rest = table.sub(lambda found: _comments(found[1]), text)
    with contextlib.suppress(InvalidInputError):
        if parsed(rest, source) == others:
            return rest
    raise InvalidInputError(
        f"{source} has {fingerprint} in a form that askllm cannot edit.", "Remove it by hand."
    )


def _comments(rows: str) -> str:
    first = re.search(r"^[ \t]*#", rows, re.MULTILINE)
    later = rows[first.start() :] if first else ""
    return "".join(re.findall(r"^[ \t]*(?:#.*\n?|\n)", later, re.MULTILINE))


def _toml(value: object) -> str:
    """JSON's strings and arrays are TOML's, but for one character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
