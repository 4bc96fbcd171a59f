"""Printing into the log of GitHub Actions, whose runner obeys commands that it finds there."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator

from askllm.features.review.result import Review

# The runner's search may pass over invisible characters, so these get a real space.
_COMMAND = re.compile(r"(?:^|(?<=\r))[^!-~\r\n]*+:(?=[^ -~\n]*+:)|##(?=[^ -~\n]*+\[)", re.MULTILINE)


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextlib.contextmanager
def without_commands(*, is_json: bool) -> Iterator[None]:
    """There, quoted code and a model's words must stay text. JSON keeps its value."""
    if not in_actions():
        yield
        return
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield
    text = out.getvalue()
    sys.stdout.write(text.replace("##", "#\\u0023") if is_json else _defused(text))
    sys.stdout.flush()
    sys.stderr.write(_defused(err.getvalue()))


def print_annotations(review: Review) -> None:
    """In place of the comments that could not be posted. The runner reads stderr too."""
    if in_actions() and review.pull_request and review.pull_request.error:
        from askllm.features.review.annotations import annotations

        sys.stderr.writelines(f"{line}\n" for line in annotations(review))


def _defused(text: str) -> str:
    return _COMMAND.sub(r"\g<0> ", text)
