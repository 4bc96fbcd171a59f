"""The program that runs a model's regular expression: `python -I -S matcher.py`.

`re` holds the GIL and cannot be interrupted, and a short pattern can keep it busy for years. A
process can be killed. This one imports only the standard library, and sees only filtered text.

Each message is a line of JSON. The first is the pattern, and is answered with its needles or its
error. Each later one is `[most, texts]`, and gets `[text, line, column]` for each match.
"""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from itertools import islice

TYPE_CHECKING = False  # `typing` takes milliseconds to import, and every search waits for that
if TYPE_CHECKING:
    from typing import Any

_MEMORY = 2**30
_MOST_NEEDLES = 64
_LONGEST_NEEDLE = 40
_FOREIGN = "\x80"  # as a needle: anything that is not ASCII
_CLASSES = {
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "upper": "A-Z",
    "lower": "a-z",
    "digit": "0-9",
    "space": r"\s",
    "blank": r" \t",
    "word": r"\w",
    "xdigit": "0-9a-fA-F",
    "punct": r"!-/:-@\[-`{-~",
}


def as_python_reads(pattern: str) -> str:
    """With the spellings of grep, ripgrep and JavaScript that `re` lacks."""

    def respelt(found: re.Match[str]) -> str:
        others = {"(?<": "(?P<", r"\z": r"\Z", "(?i)": ""}
        return _CLASSES.get(found[1], found[0]) if found[1] else others.get(found[0], found[0])

    plain = re.sub(r"\\.|\[:(\w+):\]|\(\?<(?=\w)|\(\?i\)", respelt, pattern)
    plain = re.sub(r"\\<(\w+)\\>", r"\\b\1\\b", plain) if r"\<" in plain[:2] else plain
    return "(?i)" * ("(?i)" in pattern) + plain


def needles(items: Any) -> list[str]:
    """Words of which every match holds one, from a parsed pattern. There may be none."""
    choices, run = [], ""
    steps: list[tuple[object, Any]] = [*items, (None, None)]
    for code, value in steps:
        kind = str(code)
        if kind == "LITERAL":
            run += chr(value)
            continue
        choices += [[word] for word in _words(run)]
        run = ""
        if kind == "BRANCH":
            branches = [needles(branch) for branch in value[1]]
            choices.append([word for one in branches for word in one] if all(branches) else [])
        elif kind == "SUBPATTERN" or (kind.endswith("_REPEAT") and value[0]):
            choices.append(needles(value[-1]))
    usable = (words for words in choices if 0 < len(words) <= _MOST_NEEDLES)
    return max(usable, key=lambda words: min(map(len, words)), default=[])


def _words(run: str) -> Iterator[str]:
    """Those that the file itself must hold, if its filtered text holds `run`.

    A word that `[REDACTED]` or a spelt-out NUL could supply is none of them. With such a needle a
    file would be found only if its secret held another needle, and so a guess could be tested.
    """
    for piece in re.findall(r"[ -Z^-~]+", run):
        word = re.sub("(?i)^(?:x00|00?)", "", piece)
        if word.lower() not in "redacted" and word.lower() not in "x00":
            yield word[:_LONGEST_NEEDLE]
    if not run.isascii():
        yield _FOREIGN


def _matches(pattern: re.Pattern[str], texts: list[str]) -> Iterator[tuple[int, int, int]]:
    for place, text in enumerate(texts):
        lines = text.removesuffix("\n").split("\n") if text else []
        for number, found in enumerate(map(pattern.search, lines), 1):
            if found:
                yield place, number, found.start()


def _say(message: object) -> None:
    print(json.dumps(message), flush=True)


def main() -> None:
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    source = as_python_reads(json.loads(sys.stdin.buffer.readline()))
    try:
        pattern = re.compile(source)
        words = needles(sys.modules["re._parser"].parse(source))
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        _say({"error": str(error)})
        return
    plain = [word for word in words if word != _FOREIGN]
    ignores_case = bool(re.search(r"\(\?[a-z]*i", source, re.ASCII | re.IGNORECASE))
    _say({"words": plain, "ignore_case": ignores_case, "or_foreign": _FOREIGN in words})
    for line in sys.stdin.buffer:
        most, texts = json.loads(line)
        _say([*islice(_matches(pattern, texts), most)])


if __name__ == "__main__":
    main()
