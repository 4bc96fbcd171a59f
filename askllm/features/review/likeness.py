"""How likely a mention of a name is to mean the definition that a change alters."""

import functools
import posixpath
import re
from collections.abc import Collection

from askllm.context.syntax import Mention
from askllm.context.visibility import File
from askllm.features.review.altered import Altered, module_of

LIKELY = 4  # the least score of a use that probably means the definition

_NEAR = 40  # lines
_FAMILIES = {
    f".{ending}": family.split()[0]
    for family in (
        "py pyi pyx",
        "js jsx mjs cjs ts tsx mts cts vue svelte astro",
        "java kt kts scala groovy",
        "c h cc cpp cxx hh hpp m mm",
        "sh bash zsh",
    )
    for ending in family.split()
}
_BARE_MEMBERS = ("py", "js", ".go", ".rs")  # where a method is never called without a receiver
_IMPORT = re.compile(r"\b(?:import|from|require(?:_\w+)?|use|mod|include|source|mock|patch)\b")
_OWN = ("self", "this", "cls", "Self", "super")


def likeness(
    one: Altered, mention: Mention, line: str, is_own: bool, has_namesake: bool
) -> int | None:
    """What the line itself adds to a score. None if it is no use at all."""
    role, receiver = mention.role, mention.receiver
    if one.old is None:  # a file
        rest = line[mention.column + len(one.name) :]
        is_import = _IMPORT.search(line) or rest.startswith(("::", posixpath.splitext(one.was)[1]))
        if role == "comment" or not (is_import or rest.startswith(".")):
            return None
        folder = posixpath.basename(posixpath.dirname(one.was))
        return 4 + 2 * bool(folder and folder in line) if is_import else 0
    if role in ("comment", "string"):
        if one.how != "removed or renamed":
            return None
        return -6 if role == "comment" else -4 + 3 * (module_of(one.was) in line)
    if one.how != "removed or renamed" and (role == "code" and _IMPORT.match(line.lstrip())):
        return None if not one.breaks else -3
    score = {"call": 2, "code": 1, "definition": -2}[role] + is_distinctive(one.name)
    if receiver and receiver in hints_of(one):
        return score + 3
    if not one.old.owner or one.old.is_local:
        if has_namesake and receiver is None:
            return score - 6
        return score + (1 if receiver is None else -3 if is_own or receiver in _OWN else -1)
    if receiver is None and role == "code" and one.old.kind == "function":
        return score - 4  # a variable of that name
    if receiver is None and role == "call" and family_of(one.was) in _BARE_MEMBERS:
        return score - 5
    if has_namesake and (receiver is None or receiver in _OWN) and role != "definition":
        return score - 3
    return score + 1


def by_owner(one: Altered, file: File, mention: Mention) -> int:
    """Among many methods of one name, a receiver's type tends to be named just above."""
    if not (one.old and one.old.owner and mention.receiver is not None):
        return 0
    owner, receiver = one.old.owner, mention.receiver.lower().strip("_")
    above = reversed(file.lines[max(0, mention.line - _NEAR) : mention.line])
    distance = next((at for at, line in enumerate(above) if owner in line[:1000]), None)
    nearness = 0 if distance is None else 3 if distance < _NEAR // 4 else 2
    return nearness + 2 * (len(receiver) > 2 and receiver in owner.lower())


def hints_of(one: Altered) -> Collection[str]:
    """Words that a file which uses it tends to hold too."""
    return _hints(one.name, one.was, one.old.owner if one.old else None)


@functools.lru_cache(4096)
def _hints(name: str, was: str, owner: str | None) -> frozenset[str]:
    folder = posixpath.basename(posixpath.dirname(was))
    module = folder if was.endswith(".go") else module_of(was)
    return frozenset({module, folder if owner is None else owner} - {"", name})


def is_distinctive(name: str) -> bool:
    """Of several words, and so seldom a namesake."""
    return bool(re.search(r"[^\W_][_-][^\W_]|[a-z][A-Z]", name))


def family_of(path: str) -> str:
    ending = path[path.rfind(".") :].lower()
    return _FAMILIES.get(ending, ending)
