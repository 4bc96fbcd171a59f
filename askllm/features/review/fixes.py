"""Turning a reviewer's fix into whole lines that can replace the quoted ones, or into nothing.

A fix that breaks the build is worse than none, so every doubt drops it. The file must parse
afterwards, even if it did not before. Where there is no parser, the fix must keep the balance of
brackets and quotes, and share a word with what it replaces. askllm never applies one.
"""

import ast
import json
import math
import posixpath
import re
import tomllib
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice, product

from askllm.context.secrets import redact
from askllm.core.text import REDACTED, shortened
from askllm.features.review.quotations import (
    ELLIPSIS,
    LINE_CHARS,
    NUMBERED,
    TOKEN,
    Source,
    spellings,
)
from askllm.features.review.result import Place, Wording

_LONGEST = 20_000  # characters of a fix, and of what it replaces
_PARSED = 10_000_000  # characters for all the fixes to one file, since each parses it whole

_JSON = (".json", ".ipynb")
_FENCE = re.compile(r"\s*+```[^`\n]*+\n(.*?)\n?[ \t]*```\s*+", re.DOTALL)
_SPAN = re.compile(r"\s*+`([^`\n]++)`\s*+")
_AS_ATTACHED = re.compile(r"^[ \t]*\d+\|")
_DIFF_HEADER = re.compile(r"@@ |--- \S|\+\+\+ \S|diff --git ")
_SIGN = re.compile(r"\+(?:[+=]| \S)")  # `++i`, `+= 1`, or `+ tax` on a line of its own
_LEFT_OUT = re.compile(r"(?:#|//|/\*|<!--)\s*(?:\.\.\.|…)")  # `// ... the rest as before`
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]")
_STRING = r""""(?:[^"\\\n]|\\.)*+"|(?<!\w)[bfru]{0,2}'(?:[^'\\\n]|\\.)*+'"""
_NOT_CODE = re.compile(
    rf'""".*?"""|/\*.*?\*/|{_STRING}|(?:(?<!\S)(?:#|-- )|//|^[ \t]*\* )[^\n]*', re.DOTALL | re.M
)
_ADVICE = re.compile(
    r"\s*(?:[-*] |\d\. )?(?:(?:[A-Z][a-z]+,?|[Uu]se|add|remove|replace|change|check|wrap|move) "
    r"[\w`\"'](?!\w* *=)|(?:Remove|Delete|Revert|TODO)\W*$)"
)
_ENGLISH = re.compile(r"(?<!\S)(?:the|an|should|instead|rather) [\w`]|\w \w*[^\W\d]{2}\.\s*$")


def is_prose(fix: str, evidence: str) -> bool:
    """Whether it is advice. The new text of a comment or a manual is much like the old."""
    if "```" in fix and "```" not in evidence:
        return not _FENCE.fullmatch(fix)
    code = _NOT_CODE.sub('""', fix[:_LONGEST])
    first = code.strip().partition("\n")[0].rstrip()
    is_advice = _ADVICE.match(first) and not first.endswith((";", "{", "(", ","))
    if not (is_advice or _ENGLISH.search(code)):
        return False
    new, old = (re.findall(r"\w+", text) for text in (fix, evidence))
    is_rewording = 2 * len({*new} & {*old}) >= len({*new}) and new[0] in old[:3]
    return not is_rewording


class Fixer:
    """Checks fixes against one file of the tree under review."""

    def __init__(self, file: Source) -> None:
        self._file = file
        self._lines = [text for _, text in file.lines]
        self._tries = _PARSED // (sum(map(len, self._lines)) + len(self._lines))

    def checked(self, wording: Wording, place: Place) -> str | None:
        lines, fix = self._lines, wording.fix or ""
        old = "\n".join(lines[place.line - 1 : place.end_line])
        as_shown = "\n".join(shortened(line, LINE_CHARS) for line in old.split("\n"))
        if place.removed or as_shown != place.quoted or max(len(fix), len(old)) > _LONGEST:
            return None
        if not (found := self._quoted(wording, place, old)):
            return None
        quotation, start, end = found
        has_numbers = any(map(NUMBERED.match, wording.evidence.split("\n")))
        fix = _bare(fix, old, quotation, has_numbers=has_numbers)
        if not fix.strip() or _is_unsafe(fix, old):
            return None
        new = _whole_lines(_indented(fix, quotation, old), old, start, end)
        if [*map(str.rstrip, new.split("\n"))] == [*map(str.rstrip, old.split("\n"))]:
            return None
        self._tries -= 1
        if self._tries < 0:
            return None
        before, after = lines[: place.line - 1], lines[place.end_line :]
        parses = _parses(place.file, "\n".join([*before, new, *after, ""]), lines)
        return new if parses or (parses is None and _is_plausible(new, old)) else None

    def _quoted(self, wording: Wording, place: Place, old: str) -> tuple[str, int, int] | None:
        """The quotation without its marks, and where it is in `old`, if it can mean no other."""
        tokens = list(TOKEN.finditer(old))
        text = " ".join(["", *(token[0] for token in tokens), ""])
        for quotation in spellings(wording.evidence):
            wanted = TOKEN.findall(quotation)
            piece = " ".join(["", *wanted, ""])
            if not wanted or (at := text.find(piece)) < 0:
                continue
            first = text.count(" ", 0, at)
            start, end = tokens[first].start(), tokens[first + len(wanted) - 1].end()
            if "\n" in old[:start] + old[end:] or text.find(piece, at + 1) >= 0:
                return None
            is_named = wording.line and place.line <= wording.line <= place.end_line
            if not is_named and len([*islice(self._file.find([piece]), 2)]) > 1:
                return None
            return quotation, start, end
        return None  # as for one with an ellipsis


def _bare(fix: str, old: str, quotation: str, *, has_numbers: bool) -> str:
    """Without a fence, line numbers or the marks of a diff. "" for a diff of other lines."""
    fix = fix.replace("\r\n", "\n")
    if "```" not in old and (fenced := _FENCE.fullmatch(fix)):
        fix = fenced[1]
    elif "`" not in old and (span := _SPAN.fullmatch(fix)):
        fix = span[1]
    lines = re.sub(r"\A(?:[ \t]*\n)+", "", fix).rstrip().split("\n")
    if _AS_ATTACHED.match(lines[0]) and not _AS_ATTACHED.match(old):
        # A line that the reviewer adds may have no number.
        lines = [_AS_ATTACHED.sub("", line) for line in lines]
        has_marks = True
    else:
        has_marks = False
        if (
            has_numbers
            and not NUMBERED.match(old)
            and all(map(NUMBERED.match, filter(None, lines)))
        ):
            lines = [NUMBERED.sub(r"\1", line) for line in lines]
    body = [line for line in lines if not _DIFF_HEADER.match(line)]
    marks = {line[:1] for line in body}
    if not marks <= {"+", "-", " ", ""}:
        return "\n".join(lines)
    was = TOKEN.findall("\n".join(line[1:] for line in body if not line.startswith("+")))
    is_of_these = "-" in marks and was in (TOKEN.findall(quotation), TOKEN.findall(old))
    adds = "+" in marks and not re.search(r"^\+", old, re.MULTILINE)
    if adds and "-" in marks and not is_of_these:
        return ""
    # Without its sign, code would often still parse, and mean something else.
    may_be_sign = quotation.lstrip().startswith(("+", "-")) or any(map(_SIGN.match, body))
    if adds and may_be_sign and not (is_of_these or has_marks):
        return ""
    if adds or is_of_these or has_marks:
        lines = [line[1:] for line in body if not line.startswith("-")]
    return "\n".join(lines)


def _is_unsafe(fix: str, old: str) -> bool:
    """Whether it would write a placeholder over real text, or something that a reader can't see."""
    if any(mark in text for mark in (REDACTED, "\ufffd") for text in (redact(fix).text, old)):
        return True
    patterns = ELLIPSIS, _LEFT_OUT, _UNSEEN
    return any({*one.findall(fix)} - {*one.findall(old)} for one in patterns)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indented(fix: str, quotation: str, old: str) -> list[str]:
    """Its lines, as deep as they belong. Models drop the depth of all lines, or of the first."""
    real = _indent(old)
    lines = _in_style(fix.split("\n"), real)
    quoted = [line for line in quotation.split("\n") if line.strip()]
    given, seen = len(_indent(lines[0])), len(_indent(quoted[0]))
    rest = [line for line in lines[1:] if line.strip()]
    if given and _indent(quoted[0]) == real and (given - seen != 1 or "\t" in real):
        return lines  # the reviewer keeps to the file's depth, so another is meant
    if real and rest and not given:
        second = len(_indent(rest[0]))
        opens = lines[0].rstrip().endswith((":", "{", "(", "[", " do", " then"))
        if second > len(real) if opens else second and rest[0].lstrip()[0] not in ".?&|+":
            return [real + lines[0], *lines[1:]]
    shift, unit = len(real) - given, real[:1] or " "
    return [
        (unit * shift + line)[min(max(-shift, 0), len(_indent(line))) :] if line.strip() else ""
        for line in lines
    ]


def _in_style(lines: list[str], real: str) -> list[str]:
    """With tabs or with spaces, as the file has it here."""
    indents = [_indent(line) if line.strip() else "" for line in lines]
    if "\t" in real and "\t" not in "".join(indents):
        step = math.gcd(*map(len, indents))
        step = 4 if step % 4 == 0 else step
        indents = ["\t" * (len(indent) // step) for indent in indents]
    elif real and "\t" not in real:
        indents = [indent.expandtabs(4) for indent in indents]
    return [indent + line.lstrip(" \t") for indent, line in zip(indents, lines, strict=True)]


def _whole_lines(lines: Sequence[str], old: str, start: int, end: int) -> str:
    """With what stands before and after a quotation on its lines, unless the fix repeats that."""
    fix, quoted = "\n".join(lines), TOKEN.findall(old[start:end])
    tokens, before, after = TOKEN.findall(fix), old[:start], old[end:]
    head, tail = TOKEN.findall(before), TOKEN.findall(after)

    def starts() -> Iterator[str]:
        # It may begin with a new line, and repeat the start of the old one below that.
        heads = (TOKEN.findall(line)[: len(head)] for line in lines)
        if not head or (head in heads and quoted[: len(head)] != head):
            yield fix
        yield before + fix.lstrip()

    def ends() -> Iterator[str]:
        is_repeated = tail and tokens[-len(tail) :] == tail
        if is_repeated and quoted[-len(tail) :] != tail:
            yield ""
        yield after
        if is_repeated:
            yield ""

    choices = [one + other for one, other in product(starts(), ends())]
    return next((one for one in choices if _balance(one) == _balance(old)), choices[0])


def _balance(text: str) -> tuple[int, ...]:
    code = _NOT_CODE.sub("", text)
    opened = (code.count(left) - code.count(right) for left, right in ("()", "[]", "{}"))
    return *opened, code.count('"') % 2


def _is_plausible(new: str, old: str) -> bool:
    words = {*re.findall(r"\w+", new)}.intersection(re.findall(r"\w+", old))
    return bool(words) and _balance(new) == _balance(old)


def _parses(path: str, text: str, before: Sequence[str]) -> bool | None:
    from askllm.context import syntax

    ending = posixpath.splitext(path)[1].lower()
    if ending in (*_JSON, ".toml"):
        return _loads(ending, text)
    # tree-sitter lets wrong indentation pass. Python's own parser may be older than the file.
    is_python = ending in (".py", ".pyi") and len(text) <= syntax.LARGEST
    if is_python and not _loads(ending, text) and _loads(ending, "\n".join(before)):
        return False
    parses = syntax.parses(path, text)
    is_beyond_it = parses is None and syntax.parses(path, "") is not None
    return False if is_beyond_it else parses


def _loads(ending: str, text: str) -> bool:
    try:
        if ending in _JSON:
            json.loads(text, parse_constant=int)  # which refuses NaN
        elif ending == ".toml":
            tomllib.loads(text)
        else:
            with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
                ast.parse(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return False
    return True
