"""`@path` in a caller's own prompt.

Many languages put no space around a name, so a mention ends where the path on disk does.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from askllm.context.secret_rules import SOURCE_EXTENSIONS
from askllm.context.selection import spellings, split_range

_LATIN = "A-Za-z0-9_\u00c0-\u024f\u1e00-\u1eff"
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean: the next word follows at once.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")
_IS_LATIN = re.compile(f"[{_LATIN}]")

_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.MULTILINE | re.DOTALL)
_SIGN = re.compile(rf"(?<![{_LATIN}@\\/$%])@(?=[^\s@])")
_QUOTED = re.compile(
    "|".join(f"{a}([^{b}\n]{{1,1024}}){b}" for a, b in ('""', "''", "``", "“”", "「」"))
)
_WORDS = re.compile(r"\S{1,1024}(?:[ \xa0\u202f][^\s@]{1,100}){0,7}")  # a name may hold spaces
_WORD = re.compile(r"(?:[\w\u0300-\u036f]|[!-?A-~]|(?<=/)@){0,1024}")
_GLOB = re.compile(r"[^*]*\*(?:[^.]*?\.[!-~]+|[!-~]*)")
_PUNCTUATION = ".,;:!?)]}>\"'`"
_MOST_ENDS = 128  # that are looked for on disk, for one mention

_DATA = (
    "md|mdx|rst|txt|json|jsonl|ya?ml|toml|ini|cfg|conf|xml|csv|tsv|lock|log|ipynb|diff|patch|pdf"
    "|png|jpe?g|webp|gif"
)
_FILE = re.compile(
    rf"""(?:[^\s,;:()'"]{{0,255}}\.(?:{SOURCE_EXTENSIONS}|{_DATA})
    |[^\s,;:()'"@]{{0,255}}[/\\][^\s,;:()'"@/]{{0,255}}\.[a-z][a-z0-9]{{0,9}}
    |(?:[\w-]{{1,99}}/){{0,9}}(?:Dockerfile|Makefile|\.env|\.gitignore))
    (?![{_LATIN}(/]|\.[{_LATIN}])""",
    re.VERBOSE | re.IGNORECASE,
)


def mentions(prompt: str, workspace: Path) -> list[str]:
    """The mentions that exist, and those with a `*`, which may match something."""
    return list(dict.fromkeys(name for name, is_found in _scan(prompt, workspace) if is_found))


def unmatched_mentions(prompt: str, workspace: Path) -> list[str]:
    """Those that name nothing, and look more like a path than a person, package or decorator."""
    return list(dict.fromkeys(name for name, is_found in _scan(prompt, workspace) if not is_found))


def _scan(prompt: str, workspace: Path) -> Iterator[tuple[str, bool]]:
    # A code block is quoted, not said: its `@app` is a decorator even beside a folder `app`.
    text, done, seen = _FENCED.sub("", prompt).replace("\\ ", " "), 0, set()
    starts = _starts(workspace)
    for sign in _SIGN.finditer(text):
        at = sign.end()
        if at <= done:
            continue
        if quoted := _QUOTED.match(text, at):
            name, done = quoted[quoted.lastindex or 0], quoted.end()
            if found := _on_disk(workspace, name) or ("*" in name and name):
                yield found, True
            elif _FILE.match(name.replace(" ", "_")):
                yield name, False
        elif (words := _WORDS.match(text, at)) and (
            place := (text[at - 2 : at], words[0])
        ) not in seen:
            seen.add(place)
            if mention := _unquoted(workspace, starts, place[0][:-1], words[0]):
                done = at + len(mention[0]) * mention[1]
                yield mention


def _starts(workspace: Path) -> tuple[str, ...]:
    """How a path here can begin. It spares the disk a question for each letter of a sentence."""
    try:
        return (
            ".",
            "/",
            "\\",
            _folded(workspace.drive or "/"),
            *map(_folded, os.listdir(workspace)),
        )
    except OSError:
        return ("",)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold().replace("\u202f", " ")


def _unquoted(
    workspace: Path, starts: tuple[str, ...], before: str, text: str
) -> tuple[str, bool] | None:
    if before == "*":  # in bold
        text = text.partition("*")[0]
    # `*@*` and `x=@.` are no way to ask for every file.
    is_apart = not before.isascii() or before.isspace() or before in "([{\"'`,"
    ends = [*islice(_ends(text), _MOST_ENDS)] if _folded(text).startswith(starts) else []
    for end in reversed(ends):
        name = _on_disk(workspace, text[:end])
        if name and name != ".." and _is_whole(workspace, name, text[end:]):
            return (name, True) if is_apart or name.strip("./") else None
    word = _word(text)
    if glob := _GLOB.match(word):
        return (_without_punctuation(glob[0]), True) if is_apart else None
    if file := _FILE.match(word):
        return file[0], False
    word = _without_punctuation(word)
    folder, slash, _ = word.partition("/")
    is_local = folder not in ("", "types") and os.path.isdir(workspace / folder)  # npm's @types
    return (word, False) if slash and (is_local or word.endswith("/")) else None


def _ends(text: str) -> Iterator[int]:
    """Where a word may end: before a sign, where the script changes, or anywhere in some."""
    for end in range(1, len(text)):
        last, following = text[end - 1], text[end]
        if _IS_LATIN.match(following):
            if _UNSPACED.match(last):
                yield end
        elif not following.isalpha():
            if not unicodedata.combining(following):
                yield end
        elif last.isascii() or _UNSPACED.match(following):
            yield end
    yield len(text)


def _is_whole(workspace: Path, name: str, after: str) -> bool:
    """False for the `src` of `@src/gone.py`, the `app` of `@app.route` and `@a.py.bak`'s `a.py`."""
    rest = _word(after)
    if not rest.strip(_PUNCTUATION):
        return name + rest != "..."
    if "." in name.rpartition("/")[2] and not os.path.isdir(workspace / name):
        return not re.match(rf"[*~]|[./\\][{_LATIN}*]", rest)
    if rest[0].isascii() and not rest[0].isalnum():
        return re.match(rf"[,;)]|'s\b|[{re.escape(_PUNCTUATION)}]+[^\0-\x7f]", rest) is not None
    has_new_script = name[-1].isascii() and name[-1].isalnum()
    return has_new_script or not (_FILE.match(name + rest) or "*" in rest)


def _word(text: str) -> str:
    found = _WORD.match(text)
    return found[0] if found else ""


def _without_punctuation(word: str) -> str:
    bare = word.rstrip(_PUNCTUATION)
    return bare + "}" * (bare.count("{") > bare.count("}"))


def _on_disk(workspace: Path, name: str) -> str | None:
    """As the disk spells it."""
    for spelling in spellings(name):
        paths = dict.fromkeys((spelling, split_range(spelling)[0]))
        if any(os.path.exists(os.path.join(workspace, path)) for path in paths):
            return spelling
    return None
