"""What people type that cyclopts would take for words of the prompt, without complaint."""

import os
from collections.abc import Sequence
from itertools import takewhile

from askllm.context.selection import split_range
from askllm.core.errors import InvalidInputError
from askllm.core.job import ID_PREFIX

_CONTINUE = ("--continue", "-c")
_FILE = ("--file", "-f")


def untangled(arguments: Sequence[str]) -> list[str]:
    """`arguments` begin with the command's name. What follows `--` is left alone."""
    flagged = list(takewhile("--".__ne__, arguments))
    rest = arguments[len(flagged) :]
    _refuse_stray_paths(flagged)
    return [*(_job_first(flagged) if flagged[:1] in (["ask"], ["compare"]) else flagged), *rest]


def split_job(words: Sequence[str], carries_on: bool) -> tuple[str | None, Sequence[str]]:
    """The job that `untangled` has put first, if any, and the words of the prompt."""
    return (words[0], words[1:]) if carries_on and words and _is_job(words[0]) else (None, words)


def _is_job(word: str) -> bool:
    return word.startswith(ID_PREFIX) and " " not in word


def _job_first(words: list[str]) -> list[str]:
    """cyclopts has no flag whose value is optional, so the job becomes the first word."""
    for at, word in enumerate(words):
        flag, equals, job = word.partition("=")
        after = words[at + 1 :]
        if flag in _CONTINUE and not equals and after:
            job, *after = after
        if flag in _CONTINUE and _is_job(job):
            return [words[0], job, *words[1:at], flag, *after]
        if flag in _CONTINUE and equals and job == "last":
            return [*words[:at], flag, *after]
        if flag in _CONTINUE and equals:
            raise InvalidInputError(f"{job[:80]!r} is no job's id", "`askllm history` lists them.")
    return words


def _refuse_stray_paths(words: list[str]) -> None:
    """A shell turns `-f src/*.py` into several paths, of which only the first would be sent."""
    for at, word in enumerate(words):
        flag, equals, _ = word.partition("=")
        after = words[at + (1 if equals else 2) :] if flag in _FILE else ()
        for path in takewhile(os.path.exists, (split_range(entry)[0] for entry in after)):
            if os.path.isfile(path) or os.path.dirname(path):  # `tests` may just be a word
                raise InvalidInputError(
                    f"{flag} takes one path, but {path!r} follows it too",
                    f"Put a glob in quotes, or repeat {flag}. "
                    "If the prompt begins with that name, put -- before it.",
                )
