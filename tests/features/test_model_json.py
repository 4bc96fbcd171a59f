"""A model's JSON is read as it was meant, and never out of half an answer."""

import contextlib
import json

import pytest

from askllm import BadOutputError
from askllm.features.edits import as_json
from askllm.features.machine.roles import payload_schema, read_role
from askllm.features.review.opinion import read_opinion
from askllm.features.review.prompt import SCHEMA

FINDING = {
    "id": "1",
    "severity": "high",
    "confidence": 90,
    "title": "Unbalanced },]",
    "evidence": 'print("{\\"") // it\'s </think>\n{',
    "recommendation": "Close it.",
    "file": None,
    "line": None,
}


def answer(*findings, **more):
    return json.dumps({"summary": "one", "findings": findings} | more)


GOOD, CLEAN = answer(FINDING), answer()
DRAFTED = FINDING | {"title": "Draft", "evidence": "x"}
DRAFT = answer(DRAFTED, DRAFTED | {"title": "Another draft"})
READERS = [read_opinion, lambda text: read_role("review", text)]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        f"Here it is:\n```json\n{GOOD}\n```\nAnything else?",
        f'In `if (x) {{` a " is missing, as in {{"a": 1}}. {GOOD} {CLEAN}',
        f"{CLEAN} On second thought: {GOOD} {GOOD}",
        f'The form is {{"findings": [...]}}, so: {GOOD}',
        GOOD.replace("Close it.", "Close\n\tit \\ud83d"),
        GOOD.replace("Close it.", "Match \\d, it\\'s simple"),
        GOOD.replace("null}]}", "null,},\n],}"),
        GOOD.replace('"findings": [', '// the list\n"Findings": [ /* one */'),
        GOOD.replace('"summary"', "summary").replace('"title"', "title"),
        repr(json.loads(GOOD)),
        json.dumps({"findings": [FINDING]}),
        answer(FINDING | {"cwe": 89}, summary=None, files=[{"path": "a.py"}], verdict="reject"),
        f"```json\n{json.dumps([FINDING])}\n```",
        f"[{GOOD}]",
        f"\ufeff<think>{DRAFT}</think>{GOOD}",
    ],
    ids=range(16),
)
def test_a_slip_that_leaves_no_doubt_is_repaired(read, text):
    payload = read(text)
    [found] = payload.value.findings
    assert (found.title, found.evidence) == (FINDING["title"], FINDING["evidence"])
    assert (payload.warnings, payload.gaps) == ((), ())


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    "text",
    [
        f"<think>{DRAFT}</think>{CLEAN}",
        f"\n<thinking>\n{DRAFT[:-30]}\n</thinking>\n```json\n{CLEAN}\n```",
        f"[THINK]{DRAFT}[/THINK]{CLEAN}",
        f"Perhaps {DRAFT}\n</think>\n\n{CLEAN}",
        f'Perhaps {{"findings": [\n</think>\n\n{CLEAN}',
        '{"findings": [],}',
        f'The call with {{"limit": n + 1}} is sound. {CLEAN}',
        answer(files=["a.py"], issues=[], verdict="approve"),
    ],
    ids=range(8),
)
def test_a_clean_answer_is_clean_whatever_was_thought_before(read, text):
    assert read(text).value.findings == ()


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    "text",
    [
        "Looks good to me!",
        f"<think>{CLEAN}",
        f"<think>{CLEAN}</think>",
        f'{{"review": {CLEAN}}}',
        f'{{"draft": {CLEAN}, "final": {{"summ',
        f"[{CLEAN}, {GOOD[:-1]}",
        f"{CLEAN} Or rather {GOOD[:-9]}",
        f'{CLEAN} Or rather {{"summ',
        f"{CLEAN} {json.dumps(FINDING)}",
        answer(issues=[FINDING]),
        answer(notes=[{"text": "It divides twice."}]),
        answer(details={"more": [{"text": "It divides twice."}]}),
        answer(bugs=["It divides twice."]),
        answer(error="I could not read the code."),
        answer(Findings=[FINDING]),
        answer("It divides twice."),
        GOOD[:-1] + ', "findings": []}',
        '{"findings": [ /* as above */ ]}',
        '{"findings": [,]}',
        '{"summary": "Fine.", "findings": null}',
        'The code has [{"title": "a"}] in it.',
        GOOD.replace("Close it.", "C:\\dir\\new"),
        '{"a":' * 20_000 + "1" + "}" * 20_000,
    ],
    ids=range(23),
)
def test_what_leaves_doubt_is_refused(read, text):
    with pytest.raises(BadOutputError):
        read(text)


@pytest.mark.parametrize("whole", [GOOD, CLEAN, f"[{GOOD}]", repr(json.loads(GOOD))])
def test_an_answer_that_is_cut_anywhere_is_never_closed(whole):
    for end in range(len(whole)):
        with pytest.raises(BadOutputError):
            read_opinion(whole[:end])


@pytest.mark.parametrize(
    "text",
    [answer(FINDING, {"severity": "critical"}), answer(FINDING, more=[FINDING]), GOOD + DRAFT[:-9]],
)
def test_what_is_lost_beside_a_good_finding_is_a_gap(text):
    payload = read_opinion(text)
    assert (payload.count, len(payload.gaps)) == (1, 1)
    with pytest.raises(BadOutputError):
        read_role("review", text)


def test_the_findings_of_several_objects_are_all_kept():
    payload = read_opinion(DRAFT + answer(FINDING, DRAFTED | {"confidence": 5}))
    assert [(each.title, each.confidence) for each in payload.value.findings] == [
        ("Another draft", 90),
        (FINDING["title"], 90),
        ("Draft", 5),
    ]


def only(**changes):
    payload = read_opinion(answer(FINDING | changes))
    return payload.value.findings[0], len(payload.warnings)


def test_the_usual_scales_of_severity_are_mapped():
    scales = {
        "critical": ["BLOCKER", "P0", "🔴 Critical"],
        "high": ["major", "Error", "P1", "medium-high"],
        "medium": ["moderate", "warning"],
        "low": ["info", "minor", "nit", "Suggestion"],
    }
    for severity, words in scales.items():
        read = [only(severity=word) for word in words]
        assert {(found.severity, warnings) for found, warnings in read} == {(severity, 0)}
    for unknown in ("dire", "non-critical", 3, None):
        found, warnings = only(severity=unknown)
        assert (found.severity, warnings) == ("medium", 1)


def test_a_fraction_is_a_fraction():
    given = [1.0, 1, "1.0", 0.85, "0.85", 85, 85.0, "85 %", "1%", "8/10", "High", 0, 0.005]
    read = [only(confidence=each) for each in given]
    expected = [100, 100, 100, 85, 85, 85, 85, 85, 1, 80, 90, 0, 1]
    assert [(found.confidence, warnings) for found, warnings in read] == [(n, 0) for n in expected]
    mixed = read_opinion(answer(*(FINDING | {"confidence": each} for each in (1, 1.0, 90))))
    assert [each.confidence for each in mixed.value.findings] == [1, 100, 90]
    for unknown in (None, "sure-ish", 250, -1, True):
        found, warnings = only(confidence=unknown)
        assert (found.confidence, warnings) == (100, 1)


def test_other_names_and_shapes_of_a_findings_fields():
    lines = [only(line=each)[0].line for each in ("12-14", "L12", [12, 14], 12.0, 0, -3, "n/a")]
    assert lines == [12, 12, 12, 12, None, None, None]
    other = {"Severity": "low", "issue": "Slow", "snippet": ["a", "b"], "file_path": "a.py"}
    [found] = read_opinion(answer(other)).value.findings
    assert (found.title, found.evidence, found.file) == ("Slow", "a\nb", "a.py")


def test_edits_are_read_by_the_same_rules():
    item = '{"file": "a.py", "old_code": "a,]", "new_code": "b", "start_line": "3",}'
    reading = as_json.read(f'{{"edits": []}} Or rather: {{"note": "", "edits": [{item},]}}')
    assert [(e.old_code, e.start_line) for e in reading.edits] == [("a,]", 3)]
    assert as_json.read(f'{{"edits": [], "changes": [{item}]}}').problems


def test_a_verdict_that_the_answer_takes_back_is_not_taken():
    claim = {"claim": "a", "status": "proven", "evidence": "b"}
    draft = json.dumps({"verdict": "verified", "claims": [claim]})
    final = json.dumps({"verdict": "failed", "claims": [claim]})
    assert read_role("verify", draft + final).value.verdict == "failed"
    with pytest.raises(BadOutputError):
        read_role("verify", draft + '{"verdict": "failed", "claims": []}')


def test_no_schema_that_goes_to_a_model_has_bounds():
    roles = map(payload_schema, ("review", "verify", "brainstorm"))
    text = json.dumps([SCHEMA, as_json.SCHEMA, *roles])
    assert [word for word in ('"min', '"max', '"exclusive', '"pattern') if word in text] == []


@pytest.mark.parametrize(
    ("words", "is_a_pass"),
    [
        ("I looked for bugs. There are no bugs, and nothing is wrong.", True),
        ("The change fixes the crash.", True),
        ("That is what I would say if it were fine. But there is a critical bug in pay.py.", False),
        ("No leaks, but the total is wrong.", False),
    ],
)
def test_no_findings_beside_words_that_report_a_defect_is_no_pass(words, is_a_pass):
    with contextlib.nullcontext() if is_a_pass else pytest.raises(BadOutputError):
        assert read_opinion(f'{{"findings": [], "summary": "ok"}} {words}').count == 0
