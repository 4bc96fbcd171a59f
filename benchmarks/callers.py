"""How many stale callers reach the model when a function is renamed or gets another parameter.

The functions are drawn by seed from open-source code, and their callers are those that the
language's own tools resolve: run `python -m benchmarks.references` once.
Another CALLERS_SEED draws others.
"""

import os
import random
import re
import shutil
import statistics
from functools import partial

import pytest

from benchmarks import measure
from benchmarks.context import real_code
from benchmarks.measure import interleaved, report, report_at_most, scratch_world
from benchmarks.references import CREDITS, FOLDER, references
from tests.context.project import Project
from tests.features.review.scene import script

_FUNCTIONS = 12  # of each language
_SHARE, _PROMPT_BYTES = 0.95, 20_000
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


async def _review(client, project, **more):
    arguments = {"providers": ["grok@xai-api"], "workspace": project.root, "fresh": True}
    return await client.review(**arguments, **more)


async def _prompt(client, project):
    await _review(client, project)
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


def _large_change(world, count):
    """One file in a hundred renames a function with three callers, and edits another's body."""
    project, code = Project(world, world.project / f"files{count}"), real_code()
    paths = [f"package{n // 100}/module{n}.py" for n in range(count)]
    files = {path: "".join(next(code)) for path in paths}
    for at in range(0, count, 100):
        renamed = f"def settle_{at}(a):\n    pass\n\n\n"
        edited = f"def total_{at}(a):\n    return a + 1\n\n\n"
        files[paths[at]] = renamed + edited + files[paths[at]]
        for step in (1, 150, 1050):
            files[paths[(at + step) % count]] += f"settle_{at}(total_{at}(1))\n"
    project.git("config", "gc.auto", "0")  # it would run behind the measurement
    project.commit(files)
    for path in paths[::100]:
        project.write(
            {path: files[path].replace("def settle_", "def pay_").replace("+ 1", "+ 2", 1)}
        )
    project.git("commit", "-qam", "Rename")
    return project


async def main():
    with scratch_world() as world:
        script(world)
        async with world.connect() as client:
            count = 2000 if measure.QUICK else 20_000
            projects = {"large": count, "small": count // 10}
            jobs = {
                name: partial(
                    _review, client, _large_change(world, size), diff="HEAD^!", dry_run=True
                )
                for name, size in projects.items()
            }
            times = await interleaved(3, jobs)
            report_at_most("Preparing the review of 200 files in 20,000", times["large"], 2000)
            ratio = statistics.median(times["large"]) / statistics.median(times["small"])
            report("That, over one a tenth the size", f"{ratio:.1f}×", "12×", ratio <= 12)

            if not all((FOLDER / f"{language}.tsv").exists() for language in CREDITS):
                pytest.skip("Run `python -m benchmarks.references` first.")
            rows = []
            for language, credit in CREDITS.items():
                rows += (own := await _changes(client, world, language))
                report(f"{language}: {credit}", _summary(own))
            reached, stale, sizes = zip(*rows, strict=True)
            met = sum(reached) >= _SHARE * sum(stale) and max(sizes) < _PROMPT_BYTES
            report("Stale callers that reach the model", _summary(rows), "95%, under 20 KB", met)
