"""Code without its comments, and without what a formatter chooses. Editing those fixes nothing."""

import posixpath
import re
from collections.abc import Mapping

_HASH, _SLASHES, _DASHES = r"#.*", r"//.*|/\*[\s\S]*?(?:\*/|\Z)", r"--.*"
_SCRIPTS = "js jsx mjs cjs ts tsx mts cts"
_ENDINGS = {
    _HASH: "py pyi",
    rf"(?<!\S){_HASH}": "rb sh bash zsh pl r ex exs yml yaml toml ps1 mk dockerfile makefile",
    _SLASHES: f"{_SCRIPTS} go rs java kt kts scala swift dart c h cc cpp hpp m cs css scss proto",
    rf"{_SLASHES}|#(?!\[).*": "php tf",
    _DASHES: "sql lua hs",
    r"<!--[\s\S]*?(?:-->|\Z)": "html xml vue svelte",
}
_COMMENTS = {ending: form for form, endings in _ENDINGS.items() for ending in endings.split()}
_STRING = "|".join(rf"{mark}(?:[^{mark}\\\n]|\\.)*+{mark}?" for mark in "\"'`")
_EITHER_QUOTE = f"py pyi {_SCRIPTS}".split()


def plain(path: str, lines: Mapping[int, str]) -> dict[int, str]:
    """By number, and only those that hold code."""
    ending = posixpath.basename(path).rpartition(".")[2].lower()
    text = "\n".join(lines.values())
    if comment := _COMMENTS.get(ending):
        text = re.sub(f"({_STRING})|{comment}", lambda m: m[1] or "\n" * m[0].count("\n"), text)
    if ending in _EITHER_QUOTE:
        text = re.sub(r";[ \t]*$", "", text.replace("'", '"'), flags=re.MULTILINE)
    text = re.sub(r",(?=[ \t]*+\n\s*+[)\]}])", "", text)
    return {n: line for n, line in zip(lines, text.split("\n"), strict=False) if line.strip()}
