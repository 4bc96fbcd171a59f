"""What each form makes of a review in parts, with a cross-check, fixes and a gate."""

import json
import re

import pytest
from attrs import evolve

from askllm import (
    Check,
    Estimate,
    Gate,
    Omitted,
    Place,
    PullRequest,
    QuotaError,
    Receipt,
    Redaction,
    Review,
    ReviewFinding,
    Seat,
    SeatReport,
    Sent,
    Trivial,
    Wording,
)
from askllm.features.review import wording
from askllm.features.review.record import outline_of, review_record
from askllm.features.review.report import SCHEMA, review_fields
from askllm.frontends.cli.blocked import print_blocked
from askllm.frontends.cli.results import print_review_as
from askllm.frontends.cli.terminal.review import print_review
from askllm.frontends.cli.workflow_log import print_annotations, without_commands
from tests.features.review.test_front_ends import TRICKS
from tests.features.review.test_reports import COMPARED
from tests.support.schemas import validate

CODEX, CLAUDE, GEMINI = Seat("codex"), Seat("claude"), Seat("gemini")
ROOT = "/srv/checkouts/shop"
PLACE = Place("pay.py", 2, 2, code=((1, "def pay(user):"), (2, "    charge(user)")))


def found(*seats, title="Charges twice", **facts):
    said = {"severity": "high", "confidence": 90, "evidence": "charge(user)", "fix": "unchecked()"}
    wordings = (Wording(seat=one, title=title, recommendation="Once.", **said) for one in seats)
    facts = {"place": PLACE, "in_change": True} | facts
    return ReviewFinding(wordings=tuple(wordings), citation="verified", **facts)


def checked(verdict, reason):
    return Check(seat=CLAUDE, verdict=verdict, reason=reason, evidence="if paid: return")


def reviewed(*findings, **facts):
    sent = Sent("pay.py", 90), Sent("cart.py", 40, "uses"), Sent("cart.py", 20, "uses")
    seats = (SeatReport(seat=one, status="complete", model="m") for one in (CODEX, CLAUDE))
    context = Receipt(root=ROOT, compared=COMPARED, sent=sent, more_related=4)
    facts = {"status": "complete", "context": context, "seats": tuple(seats)} | facts
    return Review(findings=findings, **facts)


@pytest.fixture
def texts(capsys):
    """The terminal, MCP's text, Markdown and SARIF."""

    def render(review):
        validate(json.loads(review.to_json()), SCHEMA)
        print_review(review)
        forms = capsys.readouterr().out, str(review), review.to_markdown(), review.to_sarif()
        return [" ".join(text.split()) for text in forms]

    return render


def test_each_form_gives_the_support_the_reason_and_only_the_checked_fix(texts):
    review = reviewed(
        found(CODEX, CLAUDE, fix="    charge_once(user)"),
        found(CODEX, check=checked("confirmed", "A retry runs it again."), in_change=False),
        found(CODEX, check=checked("disputed", "It returns early.")),
        gate=Gate("high", ("disputed",)),
    )
    assert review.verdict == "Review complete: 3 findings (2 high, 1 disputed)."
    *forms, sarif = texts(review)
    for text in (*forms, sarif):
        assert re.search(
            "Gate failed: findings 1 and 2 are high or worse. Ignored: disputed.*"
            r"agreed by codex and claude.*charge_once\(user\).*outside the change.*"
            "ignored by the gate",
            text,
        )
        for words in ("confirmed by claude", "A retry runs it again.", "It returns early."):
            assert words in text
        assert "unchecked" not in text + review.to_json()
    for text in forms:
        assert text.startswith("Compared: origin/main")
        assert re.search(r"- charge\(user\) \+ charge_once\(user\)", text)
        assert "cart.py (uses)] [No room for: 4 more pieces of context]" in text
    fields = json.loads(review.to_json())
    assert next(iter(fields)) == "compared"
    assert fields["findings"][2]["check"]["reason"] == "It returns early."
    assert [(f["support"], f["inChange"], "blocking" in f) for f in fields["findings"]] == [
        ("agreed", True, True),
        ("confirmed", False, True),
        ("disputed", True, False),
    ]


@pytest.mark.parametrize(
    ("status", "count", "fail_on", "passed"),
    [
        ("complete", 0, None, True),
        ("complete", 1, None, False),
        ("complete", 1, "critical", True),
        ("complete", 1, "high", False),
        ("empty", 0, "high", True),
        *((status, 0, "high", False) for status in ("partial", "failed", "dry-run", "running")),
    ],
)
def test_only_a_whole_review_passes(status, count, fail_on, passed):
    review = reviewed(*[found(CODEX)] * count, status=status, gate=Gate(fail_on))
    assert (review.passed, "Gate passed" in str(review)) == (passed, passed and bool(fail_on))


def test_a_huge_review_says_what_was_read_by_whom_in_bounded_space(texts):
    paths = [f"src/module_{number}.py" for number in range(2000)]
    context = Receipt(
        root=ROOT,
        sent=tuple(Sent(path, 9, related) for related in (None, "uses") for path in paths),
        omitted=tuple(Omitted(path, "size") for path in paths),
        redactions=tuple(Redaction(path, 1, "key") for path in paths),
    )
    seats = (
        SeatReport(seat=GEMINI, status="failed", error=QuotaError("Used up.")),
        SeatReport(seat=CODEX, status="partial", parts_reviewed=19, parts_reused=3),
        SeatReport(seat=CLAUDE, status="complete", replaces=GEMINI, missed=context.omitted),
    )
    trivial = tuple(Trivial(path, "rename") for path in paths)
    review = reviewed(
        status="partial", context=context, seats=seats, parts=20, unread=(*paths,), trivial=trivial
    )
    assert "(codex reviewed 19 of 20 parts, code was left out for size)" in review.verdict
    for text in texts(review):
        assert len(text) < 8000
        for words in ("2000 files in 20 parts", "3 parts reused", "in place of gemini"):
            assert words in text
        assert re.search(r"Not reviewed, [^:]*: src/module_0.py.* and 1,990 more", text)
        assert "and 1,997 more (renamed)" in text
    whole, fields = json.loads(review.to_json())["context"], review_fields(review)
    assert (len(whole["sent"]), len(whole["redactions"])) == (4000, 2000)
    assert len(json.dumps(fields)) < 100_000
    assert (fields["moreUnread"], fields["context"]["moreSent"]) == (1800, 3600)
    for text in texts(evolve(review, status="dry-run", estimate=Estimate(40, 612_345))):
        assert "2000 files would be sent, in 40 calls with about 610,000 tokens" in text
        assert len(text) < 40_000


@pytest.mark.parametrize(
    ("fix", "survives"),
    [
        ('    get("https://pay.example/v1", "/etc/ssl/ca.pem", "a@b.example")\n/merge', True),
        (f'    open("{ROOT}/key")', False),
    ],
)
def test_a_posted_fix_is_whole_or_absent(fix, survives):
    review = reviewed(found(CODEX, fix=fix, check=checked("confirmed", f"See {ROOT}/pay.py.")))
    [result] = json.loads(review.to_sarif())["runs"][0]["results"]
    changes = [each["artifactChanges"][0]["replacements"][0] for each in result.get("fixes", ())]
    assert [each["insertedContent"]["text"] for each in changes] == [fix] * survives
    assert ("+" + fix.replace("\n", "\n+") in review.to_markdown()) == survives
    assert "checkouts" not in review.to_markdown() + review.to_sarif()


def test_a_checkers_words_and_a_fix_stay_text(texts, capsys):
    check = Check(seat=CLAUDE, verdict="disputed", reason=TRICKS, evidence=TRICKS)
    review = reviewed(found(CODEX, title=TRICKS, fix=TRICKS, check=check), gate=Gate("low"))
    forms = texts(review)
    print_blocked(review)
    for text in (*forms[:3], capsys.readouterr().err):
        assert "blink" in text
        assert not re.search("[\x1b\x9b\x07\x08\u202e]", text)
    assert "Fix:" not in review.to_markdown()


def test_a_blocked_review_says_how_to_go_on(capsys, monkeypatch):
    def last_words(review):
        print_blocked(review)
        return capsys.readouterr().err

    monkeypatch.delenv("GIT_INDEX_FILE", raising=False)
    disputed = found(CODEX, check=checked("disputed", "No."))
    review = reviewed(found(CODEX, CLAUDE), disputed, gate=Gate("high", ("not-found",)))
    assert last_words(review).splitlines()[1:] == [
        "askllm: blocked by 2 findings (high or worse):",
        "  1. pay.py:2 Charges twice",
        "  2. pay.py:2 Charges twice",
        "To go on:",
        "  - fix them",
        "  - or dismiss a wrong one with `askllm dismiss FINGERPRINT REASON`",
        "  - or pass over 2 with --ignore disputed,not-found",
    ]
    alone = reviewed(found(CODEX), gate=Gate("high"), seats=review.seats[:1])
    assert "--ignore" not in last_words(alone)
    assert last_words(evolve(review, gate=Gate("critical"))) == ""
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    context = evolve(review.context, omitted=(Omitted("big.py", "size"),))
    gaps = last_words(reviewed(status="partial", context=context, unread=("big.py",)))
    assert re.search("big.py.*--max-parts.*git commit --no-verify", gaps, re.DOTALL)


def remembering(**facts):
    """One finding in each state."""
    return reviewed(
        found(CODEX, title="Fresh", fingerprint="aaaa1111"),
        found(CODEX, title="Known", fingerprint="bbbb2222", state="open"),
        not_repeated=(found(CODEX, title="Silent", fingerprint="cccc3333"),),
        fixed=(found(CODEX, title="Mended", fingerprint="dddd4444"),),
        dismissed=(found(CODEX, title="Meant", fingerprint="eeee5555", dismissed_for="By design"),),
        **facts,
    )


def test_each_form_tells_what_became_of_earlier_findings(texts, capsys):
    pull = PullRequest(number=12, url="https://github.com/o/r/pull/12", posted=1)
    review = remembering(gate=Gate("high"), unchanged=("tax.py",), pull_request=pull)
    for text in (forms := texts(review)):
        assert all(fingerprint in text for fingerprint in ("aaaa1111", "cccc3333", "dddd4444"))
        assert "2 findings (2 high), 1 new; 1 earlier finding still stands" in text
        assert "findings 1, 2 and 3 are high" in text
        assert "not asked about again: tax.py" in text
        assert "Dismissed, so not counted: 1 finding." in text
        assert "pull request 12: the summary, and 1 new inline comment." in text
    for text in forms[:3]:
        assert re.search("Fresh.*· new.*Known.*· open.*Silent.*· not repeated.*Fixed.*Mended", text)
        assert "Meant" not in text
    fields = json.loads(review.to_json())
    standing = [*fields["findings"], *fields["notRepeated"]]
    assert [(one["id"], one["state"], one["blocking"]) for one in standing] == [
        ("1", "new", True),
        ("2", "open", True),
        ("3", "open", True),
    ]
    assert (fields["fixed"][0]["title"], fields["dismissed"][0]["reason"]) == (
        "Mended",
        "By design",
    )
    assert (fields["unchanged"], fields["pullRequest"]["posted"]) == (["tax.py"], 1)
    assert re.search("Finding 3.*not repeated.*fixed.*By design", review_record(review), re.DOTALL)
    print_blocked(review)
    assert re.search(r"Silent \(cccc3333, not repeated\).*/askllm", capsys.readouterr().err, re.S)


@pytest.mark.parametrize("status", ["complete", "partial", "failed", "empty", "running", "dry-run"])
@pytest.mark.parametrize("fail_on", [None, "critical", "high"])
def test_silence_never_reads_as_a_clean_review(status, fail_on):
    silent = found(CODEX, fingerprint="cccc3333")
    review = reviewed(not_repeated=(silent,), status=status, gate=Gate(fail_on))
    said = f"{review.verdict} {wording.gate(review)} {outline_of(review).outcome}"
    assert "1 earlier finding still stands" in said
    assert not re.search("no finding|passed|fixed", said, re.IGNORECASE)


def test_sarif_closes_only_what_is_fixed_and_a_fresh_runner_names_alerts_alike():
    def results(review):
        every = json.loads(review.to_sarif())["runs"][0]["results"]
        return {one["message"]["text"].split()[0]: one for one in every}

    known = results(remembering())
    assert {title: one["baselineState"] for title, one in known.items() if title != "Meant"} == {
        "Fresh": "new",
        "Known": "unchanged",
        "Silent": "unchanged",
    }
    reasons = [[why["justification"] for why in one["suppressions"]] for one in known.values()]
    assert reasons == [[], [], [], ["By design"]]
    fresh = results(reviewed(*(found(CLAUDE, title=t, fingerprint=t) for t in reversed(known))))
    for title, one in known.items():
        assert one["partialFingerprints"] == fresh[title]["partialFingerprints"]


def test_with_nothing_to_ask_again_the_open_findings_show(texts):
    known = found(CODEX, place=None, fingerprint="bbbb2222", state="open")
    review = reviewed(known, seats=(), context=Receipt(root=ROOT), unchanged=("pay.py",))
    assert all("Nothing to review since the last time: 1 finding" in t for t in texts(review))


@pytest.mark.parametrize("form", ["text", "markdown", "json", "sarif"])
def test_in_actions_nobody_s_words_command_the_runner(form, capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    said = replace_wording(found(CODEX, place=None), "  ::add-mask::x\n\\###[error]y")
    review, is_json = reviewed(said, gate=Gate("high")), form in ("json", "sarif")
    with without_commands(is_json=is_json):
        print_review_as(review, form)
        print_blocked(review)
    out, err = capsys.readouterr()
    assert "add-mask" in out
    assert not re.search(r"^\s*::|##\[", out + err, re.MULTILINE)
    if is_json:
        assert json.loads(out) == json.loads(getattr(review, f"to_{form}")())


def test_findings_that_were_not_posted_become_annotations(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    pull = PullRequest(number=12, url="https://github.com/o/r/pull/12", posted=0)
    for one in (pull, evolve(pull, error=QuotaError("Too many."))):
        print_annotations(reviewed(found(CODEX), gate=Gate("high"), pull_request=one))
    out, err = capsys.readouterr()
    assert (out, err.count("::error file=pay.py,line=2")) == ("", 1)


def replace_wording(finding, text):
    return evolve(finding, wordings=(evolve(finding.lead, title=text, evidence=text),))
