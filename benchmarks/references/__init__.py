"""Who calls what in five bodies of open-source code, as each language's own tools resolve it.

`python -m benchmarks.references` installs those tools into .tools/callers (it needs npm and
micromamba) and writes their answers there. Nothing of askllm has a say in them.

Each program in this folder takes a folder of source and prints a line for each reference to a
function or method that is defined in it, with tabs between: the name, the definition's file and
line, the reference's file and line, and 1 for a call or else 0.
"""

from collections import defaultdict
from typing import NamedTuple

from tests.support import programs

FOLDER = programs.TOOLS / "callers"

CREDITS = {
    "Python": "Rich, by Will McGugan (MIT)",
    "JavaScript": "Undici, by Matteo Collina and contributors (MIT)",
    "TypeScript": "Ajv, by Evgeny Poberezkin (MIT)",
    "Go": "the go/ packages, by the Go Authors (BSD-3-Clause)",
    "Java": "java.net.http of OpenJDK (GPL-2.0 with the Classpath Exception)",
}


class Function(NamedTuple):
    name: str
    path: str
    line: int


def references(language):
    """For each function, its references as `(path, line, is_call)`."""
    found = defaultdict(set)
    for row in (FOLDER / f"{language}.tsv").read_text("utf-8").splitlines():
        name, path, line, user, place, is_call = row.split("\t")
        found[Function(name, path, int(line))].add((user, int(place), is_call == "1"))
    return found
