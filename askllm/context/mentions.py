"""`@path` in a caller's own prompt."""

import os
import re
from pathlib import Path

from askllm.context.ranges import split_range

_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.MULTILINE | re.DOTALL)
_MENTION = re.compile(r"""(?<![^\s(\[{"'`,])@(?:"([^"\n]{1,1024})"|([^\s@]\S{0,1023}))""")
_PUNCTUATION = ".,;:!?)]}\"'`"


def mentions(prompt: str, workspace: Path) -> list[str]:
    """The mentions that exist, and those with a `*`, which may match something.

    A code block is quoted, not said: its `@app` is a decorator even beside a folder `app`.
    """
    found = []
    for quoted, word in dict.fromkeys(_MENTION.findall(_FENCED.sub("", prompt))):
        spellings = [quoted] if quoted else _without_punctuation(word)
        existing = (name for name in spellings if _exists(workspace, name))
        if name := next(existing, spellings[-1] if "*" in spellings[-1] else None):
            found.append(name)
    return list(dict.fromkeys(found))


def _without_punctuation(word: str) -> list[str]:
    spellings = [word]
    while len(word) > 1 and word[-1] in _PUNCTUATION and len(spellings) < 5:
        if word == "..." or (word[-1] == "}" and "{" in word):
            break
        spellings.append(word := word[:-1])
    # The full stop after `@.` makes no parent folder of it.
    return [name for name in spellings if name != ".."]


def _exists(workspace: Path, name: str) -> bool:
    return any(os.path.exists(workspace / path) for path in (name, split_range(name)[0]))
