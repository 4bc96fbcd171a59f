"""How many stale callers reach the model when a function is renamed or gets another parameter.

The functions are drawn by seed from open-source code, and their callers are those that the
language's own tools resolve: run `python -m benchmarks.references` once.
Another CALLERS_SEED draws others.
"""

import os
import random
import re
import shutil

from benchmarks import measure
from benchmarks.measure import report, scratch_world
from benchmarks.references import CREDITS, FOLDER, references
from tests.context.project import Project
from tests.features.review.scene import script

_FUNCTIONS = 12  # of each language
_SHARE, _PROMPT_BYTES = 0.95, 20_000
_TARGET = "95%, under 20 KB"
_PIECE = re.compile(r'^<(attached-\w+) kind="[\w-]+" path="([^"]+)".*?>\n(.*?)</\1>', re.M | re.S)


def _edits(function, line, users):
    """The definition's line as each change leaves it, and the references that it makes stale."""
    name = rf"(?<![\w$]){re.escape(function.name)}"
    others = {user for user in users if user[:2] != (function.path, function.line)}
    renamed = re.sub(rf"{name}\b", f"{function.name}Anew", line, count=1)
    yield renamed, {user[:2] for user in others}
    extra = {"go": "extra int", "java": "int extra"}.get(function.path.rpartition(".")[2], "extra")
    opening = rf"({name}\s*(?:<.*>|\[.*\])?\((?:self|cls)?)"
    widened = re.sub(
        opening, lambda at: f"{at[1]}{', ' * (at[1][-1] != '(')}{extra}, ", line, count=1
    )
    yield widened.replace(", )", ")").replace(", ,", ","), {u[:2] for u in others if u[2]}


def _lines_in(prompt):
    return {
        (path, int(number))
        for _, path, body in _PIECE.findall(prompt)
        for number in re.findall(r"^(\d+)\|[ +]", body, re.M)
    }


async def _prompt(client, project):
    await client.review(providers=["grok@xai-api"], workspace=project.root, fresh=True)
    return project.world.mock.asked()[-1].text


async def _changes(client, world, language):
    """For each change: how many callers reached the model, how many there are, and the bytes."""
    project, known = Project(world, world.project / language), references(language)
    shutil.copytree(FOLDER / language, project.root, dirs_exist_ok=True)
    project.commit()
    chance = random.Random(f"{language} {os.environ.get('CALLERS_SEED', 1)}")
    rows = []
    for function in chance.sample(sorted(known), measure.samples(_FUNCTIONS)):
        file = project.root / function.path
        text = file.read_bytes()
        lines = text.decode().split("\n")
        line = lines[function.line - 1]
        for edited, stale in _edits(function, line, known[function]):
            if stale and edited != line:
                lines[function.line - 1] = edited
                file.write_bytes("\n".join(lines).encode())
                prompt = await _prompt(client, project)
                rows.append((len(stale & _lines_in(prompt)), len(stale), len(prompt.encode())))
        file.write_bytes(text)
    return rows


def _summary(rows):
    reached, stale, sizes = zip(*rows, strict=True)
    share, whole = sum(reached) / sum(stale), sum(row[0] == row[1] for row in rows)
    return (
        f"{share:.1%} of {sum(stale):,}; all of them in {whole} of {len(rows)} changes; "
        f"largest prompt {max(sizes) / 1000:.1f} KB"
    )


async def main():
    if not all((FOLDER / f"{language}.tsv").exists() for language in CREDITS):
        remedy = "run `.venv/bin/python -m benchmarks.references` once"
        report("Stale callers that reach the model", f"not measured: {remedy}", _TARGET, False)
        return
    with scratch_world() as world:
        script(world)
        async with world.connect() as client:
            rows = []
            for language, credit in CREDITS.items():
                rows += (own := await _changes(client, world, language))
                report(f"{language}: {credit}", _summary(own))
            reached, stale, sizes = zip(*rows, strict=True)
            met = sum(reached) >= _SHARE * sum(stale) and max(sizes) < _PROMPT_BYTES
            report("Stale callers that reach the model", _summary(rows), _TARGET, met)
