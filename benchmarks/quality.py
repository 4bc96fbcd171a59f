"""How many known bugs your reviewers find. It uses your accounts and network, and spends quota.

Each small bug-fix commit is turned around in a scratch repository, so that its bug comes back as
an uncommitted change. That repository has one commit, and nothing of the fix's message or tests.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import trio
from attrs import evolve, frozen

from askllm.context.changes import is_source
from askllm.core.errors import AskError
from askllm.core.requests import Caller, ReviewRequest
from askllm.core.text import inert
from askllm.service.service import open_service

NEAR = 3  # lines
RULE = (
    f"Found: a model's finding quotes real code within {NEAR} lines of a line that the fix "
    "changed. Nothing checks that it describes the bug, so these counts are upper bounds."
)
PANEL = "the panel"

_MOST_FILES, _MOST_LINES, _LOOKED_AT = 3, 30, 5000
_FIX = re.compile(r"\b(?:fix(?:e[sd])?|bug|bugfix|regression|crash(?:es)?)\b", re.IGNORECASE)
_NO_BUG = re.compile(r"\b(?:typos?|docs?|lint|style|format\w*|tests?|ci|revert)\b", re.IGNORECASE)
_ASIDE = re.compile(
    r"(?:^|/)(?:(?:__)?tests?(?:__)?|specs?|testdata|docs?|examples?|benchmarks?)/"
    r"|(?:^|/)test_|[._](?:test|spec)\.|Tests?\.\w+$"
)
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_POLICY = ".askllm.toml"


@frozen
class Case:
    commit: str
    subject: str
    sources: tuple[str, ...]


def git(folder, *arguments, **variables):
    # Without these, a run from a git hook would work on the user's own repository.
    environ = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
    argv = ["git", "-c", f"core.hooksPath={os.devnull}", "-C", folder, *arguments]
    done = subprocess.run(argv, capture_output=True, env=environ | variables, check=False)
    if done.returncode:
        raise SystemExit(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def case_of(repository, commit):
    """None unless it changes a little source, in files that it neither adds nor deletes."""
    shown = git(repository, "show", "-s", "--format=%H%x00%P%x00%s", "--end-of-options", commit)
    commit, parents, subject = shown.decode(errors="replace").strip().split("\0")
    if len(parents.split()) != 1:
        return None

    def changed(*only):
        rows = git(repository, "diff-tree", "-r", "-z", "--numstat", *only, parents, commit)
        cells = (os.fsdecode(row).split("\t", 2) for row in rows.split(b"\0") if row)
        return {
            path: int(added) + int(removed)
            for added, removed, path in cells
            if added != "-" and is_source(path) and not _ASIDE.search(path)
        }

    sizes = changed()
    is_small = 0 < sum(sizes.values()) <= _MOST_LINES and len(sizes) <= _MOST_FILES
    is_fit = is_small and sizes == changed("--diff-filter=M")
    return Case(commit, subject, tuple(sizes)) if is_fit else None


def cases_in(repository, count):
    log = git(repository, "log", "--no-merges", f"-{_LOOKED_AT}", "--format=%H %s")
    cases = []
    for line in log.decode(errors="replace").split("\n"):
        commit, _, subject = line.partition(" ")
        if len(cases) < count and _FIX.search(subject) and not _NO_BUG.search(subject):
            cases += filter(None, [case_of(repository, commit)])
    return cases


def turn_around(repository, case, folder):
    """Its commit is the fix's parent with the fixed sources, and on disk they are unfixed."""
    folder.mkdir()

    def check_out(commit, *which):
        index = {"GIT_INDEX_FILE": f"{folder}.index"}
        git(repository, "read-tree", commit, **index)
        git(repository, "checkout-index", "-f", f"--prefix={folder}/", *which, **index)

    check_out(f"{case.commit}^", "-a")
    check_out(case.commit, "--", *case.sources)
    for rules in repository.rglob(_POLICY):  # today's rules say what may leave the machine
        copy = folder / rules.relative_to(repository)
        if copy.parent.is_dir() and copy.parent.resolve().is_relative_to(folder.resolve()):
            copy.unlink(missing_ok=True)
            shutil.copyfile(rules, copy)
    git(folder, "init", "-q")
    git(folder, "add", "-Af")
    author = ["-c", "user.name=askllm", "-c", "user.email=askllm@example.com"]
    git(folder, *author, "commit", "-qm", "Start", "--no-gpg-sign")
    check_out(f"{case.commit}^", "--", *case.sources)


def is_near(folder, case, place):
    if not (place and place.file in case.sources):
        return False
    diff = git(
        folder,
        "--literal-pathspecs",
        "diff",
        "-U0",
        "--no-color",
        "--no-ext-diff",
        "--",
        place.file,
    )
    for hunk in _HUNK.findall(diff):
        start, length = hunk[:2] if place.removed else hunk[2:]
        first, last = int(start), int(start) + max(int(length or 1) - 1, 0)
        if place.line <= last + NEAR and first - NEAR <= place.end_line:
            return True
    return False


def score(totals, folder, case, review):
    hits = [one for one in review.findings if not one.is_own and is_near(folder, case, one.place)]
    for report in review.seats:
        own, usage = totals[str(report.seat)], report.usage
        spent = {"in": usage.input_tokens or 0, "out": usage.output_tokens or 0} if usage else {}
        own.update(spent, reviewed=int(report.reviewed), findings=report.finding_count)
        own["found"] += any(report.seat in one.reported_by for one in hits)
        totals[PANEL].update(spent)
    answered = any(report.reviewed for report in review.seats)
    findings = sum(not one.is_own for one in review.findings)
    totals[PANEL].update(found=int(bool(hits)), reviewed=int(answered), findings=findings)
    print(inert(f"{case.commit[:10]} {case.subject}"), f"    {review.verdict}", sep="\n")
    for line in (
        *(f"found: {one.title}" for one in hits),
        *(f"{report.seat}: {report.error}" for report in review.seats if report.error),
    ):
        print(f"    {inert(line)}", flush=True)


async def review_all(options, folders):
    totals = defaultdict(Counter)
    request = ReviewRequest(providers=options.providers, min_confidence=0, fresh=True)

    def count(progress):
        if progress.kind == "started":
            for name in (str(progress.seat), PANEL):
                totals[name]["calls"] += 1

    async with open_service(environ=os.environ | {"ASK_LLM_HISTORY": "0"}) as service:
        dry = evolve(request, dry_run=True)
        ahead = [await service.run(dry, Caller(folder=folder)) for folder in folders.values()]
        calls, tokens = (sum(getattr(r.estimate, n) for r in ahead) for n in ("calls", "tokens"))
        print(
            f"{len(folders)} bugs take {calls} calls to {options.providers}, with about "
            f"{tokens:,} tokens of prompts. Cross-checks and second tries can triple the calls, "
            "and what the models read comes on top.",
            flush=True,
        )
        if not (options.yes or await trio.to_thread.run_sync(_agrees)):
            raise SystemExit("No model was asked. Add --yes to go on without the question.")
        for case, folder in folders.items():
            score(totals, folder, case, await service.run(request, Caller(folder=folder), count))
    return totals


def _agrees():
    return sys.stdin.isatty() and input("Go on? [y/N] ").strip().lower() in ("y", "yes")


def print_totals(totals, bugs):
    width, heads = max(map(len, totals)), ("found", "reviewed", "findings", "calls", "in", "out")
    titles = (f"found of {bugs}", *heads[1:4], "tokens in", "tokens out")
    print(f"\n{'':{width}}", *(f"{title:>12}" for title in titles))
    for name in sorted(totals, key=PANEL.__eq__):
        print(f"{name:{width}}", *(f"{totals[name][head]:>12,}" for head in heads))
    print(f"\n{RULE} Tokens that a provider does not report are not counted.")


def parse(argv):
    parser = argparse.ArgumentParser(prog="python -m benchmarks quality", description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("-p", "--providers", required=True, help="seats, separated by commas")
    parser.add_argument("-n", "--count", type=int, default=10, help="of the newest small fixes")
    parser.add_argument("--commit", action="append", help="take this fix, whatever its subject")
    parser.add_argument("--yes", action="store_true", help="do not ask before spending quota")
    return parser.parse_args(argv)


def run(argv):
    """The exit status is 1 if a seat failed to review a bug."""
    options = parse(argv)
    top = git(options.repository, "rev-parse", "--show-toplevel")
    repository = Path(os.fsdecode(top.removesuffix(b"\n")))
    if above := [folder for folder in repository.parents if (folder / _POLICY).exists()]:
        rules = above[0] / _POLICY
        raise SystemExit(f"A scratch copy would escape {rules}. Use a clone that holds its rules.")
    named = [case_of(repository, commit) for commit in options.commit or ()]
    if not all(cases := named or cases_in(repository, options.count)) or not cases:
        raise SystemExit(
            f"That gives no small fix: one with one parent that edits at most {_MOST_LINES} lines "
            f"in {_MOST_FILES} source files. Name others with --commit."
        )
    with tempfile.TemporaryDirectory() as scratch:
        folders = {case: Path(scratch, f"project{n}").resolve() for n, case in enumerate(cases)}
        for case, folder in folders.items():
            turn_around(repository, case, folder)
        try:
            totals = trio.run(review_all, options, folders)
        except AskError as error:
            raise SystemExit(str(error)) from None
    print_totals(totals, len(folders))
    return int(any(own["reviewed"] < len(folders) for own in totals.values()))
