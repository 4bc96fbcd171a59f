"""The prompt of a command: its words, then whatever is piped in."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any, TypedDict

from askllm.core import limits
from askllm.core.errors import InvalidInputError
from askllm.core.text import decode
from askllm.frontends.cli import output, piping
from askllm.system.pipelines import feeding_programs

_FLAG = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")
# Loose, so that a mangled patch is refused and not passed over. JSON has its line breaks escaped.
_PATCH = re.compile(
    rb"(?:^|(?<=\r))(?:\x1b\[[\d;]*m|[ \t|*>\xbb\xbf\xef\xfe\xff]){0,80}(?:diff --git |@@+ -\d)",
    re.MULTILINE,
)
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_NEXT_FILE = re.compile(rb"(?<=\n)(?=diff |--- )")
# A slow pipe and an idle one look alike, so the wait depends on who is at the other end.
_DIFF_MAKERS = {"git", "gh", "glab", "tea", "curl", "wget", "diff", "hg", "jj", "svn", "ssh"}
_PIPELINE_SECONDS = 5
_IDLE_SECONDS = 2


class Prompt(TypedDict):
    """A prompt and what goes with it, as the fields of a request.

    Piped text is kept apart: it is filtered for secrets, and an `@` in it names no file.
    """

    prompt: str
    piped: str
    files: Sequence[str]
    diff: str | None
    patch: str | None


def read_prompt(words: Sequence[str], files: Sequence[str] = (), diff: str | None = None) -> Prompt:
    # A prompt may begin with a Markdown bullet, but a misspelt flag must not cost quota.
    verbatim = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    for word in words:
        if _FLAG.fullmatch(word) and word not in verbatim:
            raise InvalidInputError(f"{word} is no option here; to ask about it, put -- before it.")
    diff, patch = read_patch(diff)
    prompt, piped = " ".join(words), read_piped() if patch is None else ""
    if not (prompt.strip() or piped.strip()):
        raise InvalidInputError("There is no prompt: give one as an argument, or pipe it in.")
    return Prompt(prompt=prompt, piped=piped, files=files, diff=diff, patch=patch)


def read_schema(given: str) -> dict[str, Any]:
    """`--schema`: JSON, or the name of a file that holds it."""
    is_inline = given.lstrip().startswith(("{", "["))
    source = "--schema" if is_inline else f"--schema {given[:200]!r}"
    try:
        schema = json.loads(_plain_json(given if is_inline else _schema_file(given)))
    except OSError as error:
        raise InvalidInputError(
            f"{source} cannot be read: {error.strerror}.", "Give a file, or JSON in single quotes."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{source} is not valid JSON: {error}.", "Fix that.") from error
    if not isinstance(schema, dict):
        raise InvalidInputError(
            f"{source} is no JSON object.", 'Write a schema such as {"type": "array"}.'
        )
    return schema


def _plain_json(text: str) -> str:
    """Blanks out comments, a Markdown fence and trailing commas. An error's line stays right."""
    for extra in (r"//[^\n]*+|/\*.*?(?:\*/|\Z)|```\w*+", r",(?=\s*+[]}])"):
        pattern = re.compile(f"({_STRING})|{extra}", re.DOTALL)
        text = pattern.sub(lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)
    return text


def _schema_file(name: str) -> str:
    with open(name, "rb") as file:
        data = file.read(limits.INPUT_BYTES + 1)
    if len(data) > limits.INPUT_BYTES:
        raise InvalidInputError(f"--schema has more than {limits.SCHEMA_BYTES:,} bytes.")
    return decode(data).removeprefix("\ufeff")


def read_piped() -> str:
    if not (piping.is_piped() and (data := piping.read_all())):
        return ""
    from askllm.context.files import LeftOutError, split_lines  # loads Trio and the secret filter

    try:
        return "\n".join(split_lines(data)).strip("\n")
    except LeftOutError:
        raise InvalidInputError("Piped input is binary: pipe in text.") from None


def read_patch(diff: str | None) -> tuple[str | None, str | None]:
    """`--diff` as the `diff` and `patch` of a call."""
    if diff != "-":
        return diff, None
    if not piping.is_piped():
        raise InvalidInputError("`--diff -` reads a patch from a pipe: git diff | askllm ...")
    return None, _patch_text(piping.read_all())


def offered_patch() -> str | None:
    """A patch that is piped in unannounced. Hooks and CI leave other things there, or nothing."""
    if not piping.is_piped():
        return None
    feeding = feeding_programs()
    patience = _PIPELINE_SECONDS if feeding else _IDLE_SECONDS
    data = piping.read_offered(None if _DIFF_MAKERS & {*feeding} else patience, _holds_patch)
    if _holds_patch(data):
        return _patch_text(data)
    if data.strip() or feeding:
        output.print_warnings(["No patch came from standard input, so that is not reviewed."])
    return None


def _holds_patch(data: bytes) -> bool:
    return bool(_PATCH.search(data.replace(b"\0", b"")))


def _patch_text(data: bytes) -> str:
    """One patch can hold files in several encodings, unless a shell has recoded all of it."""
    if b"\0" in data[:4]:
        return decode(data)
    return "".join(map(decode, _NEXT_FILE.split(data.replace(b"\0", rb"\x00"))))
