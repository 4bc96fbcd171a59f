"""A review that can be posted: with no path, account or address of the machine that made it."""

import os
import re
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import attrs

from askllm.core.errors import AskError
from askllm.features.review.result import Review
from askllm.system.user_folders import home_folder

if TYPE_CHECKING:
    from askllm.features.review.memory import Memory

# A finding may well be about `/etc/passwd` or a local port. These lose only our own folders.
_ABOUT_THE_CODE = ("title", "evidence", "recommendation", "summary", "response", "reason", "fix")
_NAMES = ("path", "file", "unread", "model", "base_name", "head_name")  # which are no sentences
_KEPT = ("provider", "harness", "kind", "newline", "fingerprint", "url")

_BEFORE, _AFTER = r"(?<![\w./\\~-])(?:file://)?", r"(?![\w-]|\.\w)"
_PART = r"[^\s/\\'\"`<>|,;:()\[\]]+"
_ABSOLUTE = re.compile(
    rf"(?:{_BEFORE}(?<!:)/|(?<=:)/(?!/)|\b[A-Za-z]:[\\/]+|\\\\)"
    rf"(?:{_PART}(?: {_PART})?[/\\]+)+({_PART})?"
)
# A model may ask for any path, and the way from the project to it names this machine's folders.
_LEAVES = re.compile(r"^(?:[/\\]|[A-Za-z]:[/\\]|~\w*[/\\]|file:)|(?:^|[/\\])\.\.[/\\]")
_QUOTED = re.compile(r"""(?<=(['"`]))(?:/|[A-Za-z]:\\)[^'"`\n]*[/\\]([^'"`/\\\n]*)(?=\1)""")
_ADDRESS = re.compile(
    r"\b[\w.+-]{1,64}@(?!\dx\.)[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b"
    r"|\b(?:https?|wss?|socks5h?)://[^\s'\"`<>)]*[^\s'\"`<>).,;:]"
    r"|\b(?:localhost|\d{1,3}(?:\.\d{1,3}){3})(?::\d+)?\b"
)
# Accounts that tell of nobody, and that are ordinary words in a message.
_COMMON = re.compile("root|user|admin|runner|node|app|git|test|dev|build|codex|claude|ollama|.{,2}")


def for_posting(review: Review, environ: Mapping[str, str]) -> Review:
    posted: Review = _mapped(review, "", _cleaner(review.context.root, environ))
    return posted


def for_printing(review: Review) -> Review:
    """The same, in the process of the command that prints it."""
    return for_posting(review, os.environ)  # noqa: TID251


def memory_for_posting(memory: "Memory", root: str, environ: Mapping[str, str]) -> "Memory":
    """The project's lines stay exactly as they are, since a later review looks for them."""
    clean = _cleaner(root, environ)
    # A seat's name may hold the path of a local model.
    seats = {seat: files for seat, files in memory.reviewed.items() if clean(seat, "") == seat}
    findings = _mapped(memory.findings, "", lambda text, f: text if f == "code" else clean(text, f))
    return attrs.evolve(memory, findings=findings, reviewed=seats, birth="")


def _cleaner(root: str, environ: Mapping[str, str]) -> Callable[[str, str], str]:
    home = home_folder(environ)
    is_shallow = len(Path(root).parts) <= 2
    in_root, in_home = _inside(root, "", "."), _inside(home, "~/", "~")
    accounts = {environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME")}
    accounts |= {os.path.basename(home), socket.gethostname(), socket.gethostname().split(".")[0]}
    telling = [name for name in accounts if not _COMMON.fullmatch(name) and name != "home"]
    names = "|".join(map(re.escape, sorted(telling, key=len, reverse=True))) or "(?!)"
    account = re.compile(rf"(?<![\w-])(?:{names})(?![\w-])")

    def cleaned(text: str, field: str) -> str:
        # The project's own lines stay, and so does a root like `/app`, which may be a route too.
        if field == "code" or (field in _ABOUT_THE_CODE and is_shallow):
            return in_home(text)
        if field in _ABOUT_THE_CODE:
            return in_home(in_root(text))
        text = in_root(text)
        if field in _NAMES:
            name = account.sub("[name]", re.split(r"[/\\]", text)[-1])
            return f"…/{name}" if _LEAVES.search(text) else text
        text = _ADDRESS.sub("[address]", in_home(text))
        text = _ABSOLUTE.sub(lambda found: f"…/{found[1] or ''}", _QUOTED.sub(r"…/\2", text))
        return account.sub("[name]", text)

    return cleaned


def _inside(folder: str, prefix: str, itself: str) -> Callable[[str], str]:
    """What rewrites the paths in `folder`, under its name or behind its links."""
    spellings = {folder, os.path.realpath(folder)}
    parts = (re.split(r"[/\\]", each.rstrip("/\\")) for each in sorted(spellings, key=len)[::-1])
    choices = "|".join(r"[/\\]+".join(map(re.escape, each)) for each in parts if each[1:])
    pattern = re.compile(rf"{_BEFORE}(?:{choices or '(?!)'})(?:([/\\]+)(?=\S)|{_AFTER})")
    return lambda text: pattern.sub(lambda found: prefix if found[1] else itself, text)


def _mapped(value: Any, field: str, change: Callable[[str, str], str]) -> Any:
    """Every string in it, so that a field that is added later is covered too."""
    if isinstance(value, str) and field == "fix":  # code that was reworded would break the build
        return value if change(value, field) == value else None
    if isinstance(value, str):
        return value if field in _KEPT else change(value, field)
    if isinstance(value, tuple):
        return tuple(_mapped(each, field, change) for each in value)
    if isinstance(value, AskError):
        return type(value)(change(value.cause, "cause"), change(value.remedy, "remedy"))
    if attrs.has(type(value)):
        names = (each.name for each in attrs.fields(type(value)) if not _is_choice(each.type))
        return attrs.evolve(value, **{n: _mapped(getattr(value, n), n, change) for n in names})
    return value


def _is_choice(kind: Any) -> bool:
    """One of askllm's own words."""
    return get_origin(kind) is Literal or any(map(_is_choice, get_args(kind)))
