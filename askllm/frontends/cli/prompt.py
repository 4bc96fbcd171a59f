"""The prompt of a command: its words, then whatever is piped in."""

import re
import sys
from collections.abc import Sequence
from typing import TypedDict

from askllm.core.errors import InvalidInputError
from askllm.core.text import decode
from askllm.frontends.cli import piping

_FLAG = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")


class Attached(TypedDict):
    """What goes with a prompt, as the arguments of a call.

    Piped text is kept apart: it is filtered for secrets, and an `@` in it names no file.
    """

    piped: str
    files: Sequence[str] | None
    diff: str | None
    patch: str | None


def read_prompt(
    words: Sequence[str], files: Sequence[str] | None, diff: str | None
) -> tuple[str, Attached]:
    # A prompt may begin with a Markdown bullet, but a misspelt flag must not cost quota.
    verbatim = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    for word in words:
        if _FLAG.fullmatch(word) and word not in verbatim:
            raise InvalidInputError(f"{word} is no option here; to ask about it, put -- before it.")
    diff, patch = read_patch(diff)
    prompt, piped = " ".join(words), read_piped() if patch is None else ""
    if not (prompt.strip() or piped.strip()):
        raise InvalidInputError("There is no prompt: give one as an argument, or pipe it in.")
    return prompt, Attached(piped=piped, files=files, diff=diff, patch=patch)


def read_patch(diff: str | None) -> tuple[str | None, str | None]:
    """`--diff` as the `diff` and `patch` of a call."""
    if diff != "-":
        return diff, None
    if not piping.is_piped():
        raise InvalidInputError("`--diff -` reads a patch from a pipe: git diff | askllm ...")
    data = piping.read_all()
    whole = decode(data)
    # One patch can hold files in several encodings, unless a shell has recoded all of it.
    if whole.count("\0") < data.count(b"\0"):
        return None, whole
    return None, "\n".join(map(decode, data.split(b"\n")))


def read_piped() -> str:
    if not piping.is_piped():
        return ""
    text = decode(piping.read_all())
    if "\0" in text:
        raise InvalidInputError("Piped input is binary, or UTF-16 without a mark: pipe in UTF-8.")
    return text.replace("\r\n", "\n").strip("\n")
