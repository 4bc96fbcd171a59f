"""What askllm itself has to say of a change, and what each format makes of a review."""

import json
import re
from pathlib import Path

import pytest
from attrs import evolve
from markdown_it import MarkdownIt

from askllm import UnavailableError
from askllm.context.attachment import Attachment, Hazard, Line, Piece, numbered
from askllm.core.answer import Answer, Usage
from askllm.core.panel import Outcome, Seat
from askllm.core.question import Question
from askllm.core.receipt import Compared, Omitted
from askllm.core.requests import ReviewRequest
from askllm.features.receipts import receipt_text
from askllm.features.review.answers import read_answer, unasked
from askllm.features.review.citations import check_quotations
from askllm.features.review.plan import Assignment, Plan
from askllm.features.review.record import review_record
from askllm.features.review.report import SCHEMA, review_fields, review_markdown, review_text
from askllm.features.review.result import Review
from askllm.features.review.sarif import review_sarif
from askllm.features.review.verdict import verdict
from askllm.frontends.cli.terminal.review import print_review
from askllm.store import codec
from tests.features.review.scene import finding, payload
from tests.support.schemas import validate

ROOT = Path("/srv/checkouts/my shop")
LINES = [(40, " ", "def pay(user):"), (12, "-", "    check(user)"), (41, " ", "    charge(user)")]
PIECE = Piece(path="pay.py", kind="diff", body=numbered(Line(*line) for line in LINES))
COMPARED = Compared(
    base="a" * 40,
    base_name="origin/main",
    head="b" * 40,
    head_name="fix",
    commits=2,
    uncommitted="working",
)


async def concluded(said=None, *, dry_run=False, seat=Seat("ollama"), **facts):  # noqa: B008
    """`said` is the one seat's answer or error. Without it, no code is sent."""
    code = Attachment(root=ROOT, pieces=(PIECE,) if said else (), **facts)
    question = Question(provider=seat.provider, prompt="", workspace=ROOT)
    if isinstance(said, str):
        usage = Usage(provider="ollama", model="m", duration_ms=1)
        said = Answer(provider="ollama", text=said, model=seat.model or "m", usage=usage)
    plan = Plan(request=ReviewRequest(dry_run=dry_run), attachment=code)
    if not said:
        return verdict(plan, [], [])
    assignment = Assignment(seat, question, code)
    if dry_run:
        return verdict(plan, [unasked(assignment)], [])
    report, wordings = read_answer(assignment, Outcome(seat, said, 1))
    return verdict(plan, [report], await check_quotations(None, code, wordings))


def about(**changes):
    return finding(**{"evidence": "charge(user)", "file": None, "line": None} | changes)


@pytest.fixture
def formats(capsys):
    def render(review):
        assert repr(codec.decode(codec.encode(review), Review)) == repr(review)
        validate(review_fields(review), SCHEMA)
        print_review(review)
        texts = [capsys.readouterr().out, review_text(review), review_markdown(review)]
        texts += map(json.dumps, (review_fields(review), review_sarif(review)))
        return [" ".join(text.split()) for text in texts]

    return render


@pytest.mark.parametrize(
    ("said", "dry_run", "status"),
    [
        (None, False, "complete"),
        (None, True, "dry-run"),
        (payload(), False, "complete"),
        (UnavailableError("Down."), False, "failed"),
    ],
)
async def test_a_hazard_is_a_finding_whatever_the_models_do(formats, said, dry_run, status):
    hazard = Hazard(kind="secret-file", path=".env")
    review = await concluded(said, dry_run=dry_run, hazards=(hazard,))
    [found] = review_fields(review)["findings"]
    assert (review.status, found["reportedBy"], found["confidence"]) == (status, ["askllm"], 100)
    for text in formats(review):
        assert "a file that holds secrets" in text
        assert "1 finding (1 high)" in text
    assert ".env" not in review_record(review)


async def test_a_hazard_is_high_only_if_it_is_certain_and_recorded():
    hazards = [
        Hazard(kind=kind, path=f"{kind}-{recorded}", code="x = [REDACTED]", recorded=recorded)
        for kind in ("secret", "secret-file", "key", "conflict")
        for recorded in (False, True)
    ]
    found = (await concluded(hazards=tuple(hazards))).findings
    assert [each.severity for each in found] == ["high"] * 3 + ["medium"] * 5
    assert [e.place.file for e in found[:3]] == ["secret-file-True", "key-True", "conflict-True"]


@pytest.mark.parametrize("said", [None, payload()])
@pytest.mark.parametrize(
    ("omitted", "words"),
    [
        (Omitted("bill.py", "excluded", by_change=True), "the change itself excluded"),
        (Omitted("bill.py", "generated", by_change=True), "the change itself excluded"),
        (Omitted("bill.py", "size"), "left out for size"),
        (Omitted("bill.py", "unreadable"), "could not be read"),
    ],
)
async def test_code_that_nobody_saw_makes_a_review_partial(formats, said, omitted, words):
    review = await concluded(said, omitted=(omitted,))
    assert review.status == "partial"
    for text in formats(review):
        assert words in text
        assert "bill.py" in text


@pytest.mark.parametrize(("said", "dry_run"), [(None, False), (payload(), False), ("-", True)])
async def test_every_format_names_what_was_compared(formats, said, dry_run):
    review = await concluded(said, dry_run=dry_run, compared=COMPARED, warnings=("Mind this.",))
    *texts, fields, sarif = formats(review)
    words = "origin/main (aaaaaaaaaaaa) to fix (bbbbbbbbbbbb), 2 commits, with any uncommitted work"
    for text in (*texts, sarif):
        assert (text.count(words), text.count("Mind this.")) == (1, 1)
    assert words in receipt_text(review.context)
    assert json.loads(fields)["context"]["compared"]["baseName"] == "origin/main"


async def test_an_empty_review_names_the_diff_to_try(formats):
    review = await concluded(branch_base="origin/main")
    assert (review.status, review_fields(review)["suggestedDiff"]) == ("empty", "origin/main")
    assert all("--diff origin/main" in text for text in formats(review))


async def test_sarif_tells_findings_apart_and_places_each():
    findings = [about(), about(title="Charges twice"), about(evidence="check(user)")]
    findings += [about(evidence="nowhere()", title=title) for title in "ab"]

    async def results(findings):
        return review_sarif(await concluded(payload(*findings)))["runs"][0]["results"]

    first = await results(findings)
    prints = [each["partialFingerprints"]["primaryLocationLineHash"] for each in first]
    regions = [each["locations"][0]["physicalLocation"]["region"] for each in first]
    assert len(set(prints)) == 5
    assert [region["startLine"] for region in regions] == [41, 41, 41, 1, 1]
    reworded = await results([each | {"title": f"{each['title']}!"} for each in findings])
    assert [each["partialFingerprints"]["quotation/v1"] for each in reworded] == prints


async def test_a_failed_review_is_a_failed_run_that_github_takes():
    [run] = review_sarif(await concluded(UnavailableError("Down.")))["runs"]
    [invocation] = run["invocations"]
    assert (run["results"], invocation["executionSuccessful"]) == ([], False)
    assert [each["level"] for each in invocation["toolExecutionNotifications"]] == ["error"] * 2


async def test_what_is_posted_holds_nothing_of_the_machine(monkeypatch):
    monkeypatch.setenv("HOME", "/home/quillon")
    monkeypatch.setenv("USER", "quillon")
    paths = f"{ROOT}/pay.py and /home/quillon/notes.txt"
    trouble = (
        f"{paths}, /opt/corp/bin/codex, '/var/my corp/x y.toml', C:\\Users\\quillon\\a.json, "
        f"file://{ROOT}, PATH=/corp/a:/corp/b, user quillon, me@corp.example, "
        "http://llm.corp:8080/v1 and 10.1.2.3:80."
    )
    facts = {"warnings": (trouble,), "omitted": (Omitted("/mnt/corp/b.py", "outside"),)}
    lost = about(evidence=paths, title=paths, recommendation=f"{paths}; /etc/passwd")
    seat = Seat("local", model="/home/quillon/models/small.gguf")
    answered = await concluded(payload(lost, summary=paths), seat=seat, **facts)
    [found] = answered.findings
    named = evolve(found, wordings=(evolve(found.lead, file=f"{ROOT}/pay.py"),))
    reviews = [evolve(answered, findings=(named,)), await concluded(paths, **facts)]
    reviews += [await concluded(UnavailableError(trouble)), await concluded("-", dry_run=True)]
    for review in reviews:
        for text in (review_markdown(review), json.dumps(review_sarif(review))):
            assert re.findall(r"srv|checkouts|my shop|quillon|corp|10\.1", text) == []
        assert str(ROOT) in review_text(review)
    assert "pay.py and \\~/notes.txt; /etc/passwd" in review_markdown(reviews[0])


async def test_a_models_line_is_no_command_to_a_bot():
    commands = ["/merge", "  /label ~bug", "/LGTM", "bors r+", "atlantis apply", "@bot merge"]
    lines = "\n".join(commands)
    advice = f"{lines}\n.deploy\n!build\n```\n{lines}\n/usr/bin/env\n```\n```\n/close"
    said = payload(about(evidence=f"x\u2028{lines}", recommendation=advice))
    for review in (await concluded(said), await concluded(lines)):
        text = review_markdown(review)
        starts = ("/", ".", "!", "@bot", "bors", "atlantis")
        obeyed = [line for line in text.splitlines() if line.lstrip().startswith(starts)]
        assert obeyed in ([], ["/usr/bin/env"])
        assert "/merge" in MarkdownIt().render(text)
