"""Putting a model's words into Markdown as text: no link, image, HTML, table cell or command."""

import re

from askllm.core.text import inert

_CODE_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_FENCED = re.compile(r"^[ \t]*```[^`\n]*\n((?:(?![ \t]*```).*\n)*+)[ \t]*```[ \t]*$", re.MULTILINE)
# An underscore inside a word means nothing, and names are easier to read without a backslash.
_MEANINGFUL = re.compile(
    r"[\\`*\[\]<>~#$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[-=+:/]|^[!.](?=\w)"
)
_MENTION = re.compile(r"(?<![\w`])@(?=\w)")
# GitLab and bots obey a line of a comment that starts with one of these, some even inside code.
_COMMAND = re.compile(
    r"(?:^|(?<=[\u2028\u2029]))[ \t]*+(?=/[a-z][\w-]*+(?!\S)|r[+?](?!\S)|@[\w-]+ +[a-z]"
    r"|(?:bors|atlantis|digger|terrateam|jenkins)[ :,]++[a-z])",
    re.MULTILINE | re.IGNORECASE,
)
# GitHub finds these in the rendered text, where a backslash is no longer in the way.
_LINKING = re.compile(
    r"(^(`{3,})[^`\n]*\n.*?^\2$|\\[\\`]|`[^`\n]+`)"
    r"|(?<=#)(?<!&#)(?=\d)|(?<=gh-)(?=\d)|(?<=@)(?=\\?\w)|(?<=:)(?=//)|(?<=www)(?=\.)",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


def unlinked(text: str) -> str:
    """What the functions below have made, with no word that a code host would make a link of."""
    return _LINKING.sub(lambda found: found[1] or "\u2060", text)


def inline(text: str) -> str:
    """One line, fit for a heading or a table cell. Code spans stay."""
    pieces = _CODE_SPAN.split(" ".join(inert(text).split()))
    return "".join(code(piece) if n % 2 else _escaped(piece) for n, piece in enumerate(pieces))


def code(text: str) -> str:
    """Parsers disagree about a pipe inside a code span in a table, so such text gets no span."""
    text = " ".join(inert(text).split())
    return _escaped(text) if not text or "|" in text or "`" in text else f"`{text}`"


def paragraphs(text: str) -> str:
    """Lines and fenced code stay."""
    blocks: list[str] = []
    for n, piece in enumerate(_FENCED.split(inert(text))):
        blocks += [fenced(piece.rstrip("\n"))] if n % 2 else map(inline, piece.split("\n"))
    return _defused("\n\n".join(filter(None, blocks)))


def fenced(text: str, language: str = "") -> str:
    return verbatim(_defused(inert(text)), language)


def verbatim(text: str, language: str = "") -> str:
    """In a fence that it cannot close, and otherwise unchanged."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _escaped(text: str) -> str:
    escaped = _MEANINGFUL.sub(r"\\\g<0>", text).replace("|", "&#124;")
    return _MENTION.sub("@\u2060", escaped)  # or a posted review would notify that person


def _defused(text: str) -> str:
    return _COMMAND.sub("\\g<0>\u2060", text)
