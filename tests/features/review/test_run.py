"""A review from the diff to the verdict, with scripted findings."""

import json

import pytest

import askllm
from askllm.core.models import family_of
from askllm.features.review.report import review_fields, review_text
from tests.context.made_up_keys import made_up
from tests.features.review.scene import SEATS, change, commit, finding, git, payload, script
from tests.mock import say


async def reviewed(world, **arguments):
    async with world.connect() as llm:
        return await llm.review(**{"providers": SEATS} | arguments)


async def test_findings_are_checked_merged_and_ranked(world):
    change(world)
    division = finding(
        severity="medium",
        title="Division by zero for an empty list",
        evidence="2|     return sum(prices) / len(prices)",
        line=9,
    )
    invented = finding(severity="critical", title="Runs user input", evidence="eval(order_id)")
    alike = finding(severity="critical", title="order_id allows SQL injection", file="orders.py")
    same_line = finding(severity="low", title="Selects every column", recommendation="Name them.")
    script(world, xai=[invented, division, finding()], ollama=[alike, same_line, invented])

    fields = review_fields(await reviewed(world))

    assert fields["status"] == "complete"
    grok, ollama = SEATS.split(",")
    assert [
        (f["severity"], f["line"], f["citation"], f["reportedBy"], f.get("notReportedBy"))
        for f in fields["findings"]
    ] == [
        ("critical", 6, "verified", [ollama, grok], None),
        ("medium", 2, "moved", [grok], [ollama]),
        ("low", 6, "verified", [ollama], [grok]),
        ("critical", 6, "not-found", [grok], None),
        ("critical", 6, "not-found", [ollama], None),
    ]
    first = fields["findings"][0]
    assert first["file"] == "shop/orders.py"
    assert [each["title"] for each in first["wordings"]] == [alike["title"], finding()["title"]]


async def test_a_quotation_is_found_in_removed_lines_other_files_and_the_workspace(world):
    change(world, **{"report.py": "print(average([]))\n", ".env": "PIN=correct_horse_staple\n"})
    script(
        world,
        ollama=[
            finding(evidence="2|-    if not prices:\n3|-        return 0", line=2),
            finding(evidence="print(average([]))", file="report.py", line=1),
            finding(file="shop/cart.py"),
            finding(evidence="PIN=correct_horse_staple", file=".env", line=1),
            finding(evidence="correct horse", file="../outside\0.txt"),
        ],
    )
    found = review_fields(await reviewed(world, providers="ollama"))["findings"]
    assert [(f["file"], f["line"], f["citation"], "removed" in f) for f in found[:4]] == [
        ("shop/orders.py", 2, "verified", True),
        ("report.py", 1, "verified", False),
        ("shop/orders.py", 6, "moved", False),
        (".env", 1, "not-found", False),
    ]
    assert found[4]["citation"] == "not-found"


async def test_a_staged_change_is_cited_as_it_was_sent(world):
    change(world)
    git(world, "add", ".")
    world.write("shop/orders.py", "# rewritten since\n")
    script(world, ollama=[finding()])
    [found] = (await reviewed(world, diff="staged")).findings
    assert (found.citation, found.place.line) == ("verified", 6)


NO_REVIEWS = {
    "prose": say("Looks good to me."),
    "half": say(payload(finding())[:-9]),
    "capped": say(payload(finding())[:-9]) + "[[cap]]",
    "hung up": say(payload()[:-2]) + "[[hangup]]",
    "another shape": say(json.dumps({"summary": "", "findings": [], "issues": [finding()]})),
    "an example, then a broken one": say(payload() + payload(finding(title=""))),
    "refused": "[[auth]]",
}


@pytest.mark.parametrize("reply", NO_REVIEWS)
async def test_what_is_no_review_is_a_failed_seat(world, reply):
    change(world)
    script(world, ollama=NO_REVIEWS[reply])
    both, alone = await reviewed(world), await reviewed(world, providers="ollama")
    assert (both.status, alone.status) == ("partial", "failed")
    assert [report.status for report in both.seats] == ["complete", "failed"]
    assert "## Review incomplete (ollama failed)" in review_text(both)


async def test_an_answer_in_prose_is_kept(world):
    change(world)
    script(world, ollama=say("Line 6 is open to injection."))
    review = await reviewed(world)
    assert "Line 6 is open to injection." in review_text(review)
    assert review_fields(review)["seats"][1]["response"] == "Line 6 is open to injection."


async def test_a_whole_payload_in_a_cut_off_answer_counts_but_is_not_complete(world):
    change(world)
    script(world, ollama=say(payload(finding()) + " And further") + "[[cap]]")
    review = await reviewed(world)
    assert (review.status, len(review.findings)) == ("partial", 1)


async def test_an_empty_example_does_not_hide_the_findings_after_it(world):
    change(world)
    script(world, ollama=say(f"Like {payload()}:\n```json\n{payload(finding(cwe=89))}\n```"))
    review = await reviewed(world)
    assert (review.status, len(review.findings)) == ("complete", 1)


async def test_an_empty_diff_calls_no_model(world):
    commit(world, {"a.py": "pass\n", "AGENTS.md": "Be kind.\n"})
    assert (await reviewed(world)).status == "empty"
    world.write(".env", "PIN=1234\n")
    review = await reviewed(world, providers=None)
    assert "## Review complete: 1 finding (1 medium); 1 file left" in review_text(review)
    assert world.mock.requests == []


async def test_code_past_the_last_part_is_never_a_pass(world):
    commit(world, {"a.py": "pass\n"})
    world.write("big.py", "".join(f"value_{n} = {n}\n" for n in range(4000)))
    script(world)
    review = await reviewed(world, max_parts=1)
    assert (review.status, review.unread) == ("partial", ("big.py",))
    assert "big.py" in review_text(review)
    assert (await reviewed(world)).status == "complete"


async def test_the_diff_of_a_merge_is_never_a_pass(world):
    change(world)
    script(world)
    merge = "diff --cc a.py\n--- a/a.py\n+++ b/a.py\n@@@ -1 -1 +1 @@@\n- a\n -b\n++c\n"
    alone = await reviewed(world, patch=merge)
    assert (alone.status, "a.py" in alone.warnings[0]) == ("partial", True)
    among_others = await reviewed(world, patch=merge + git(world, "diff"))
    assert "## Review incomplete (code could not be read)" in review_text(among_others)


async def test_a_clean_verdict_counts_the_files_that_nobody_saw(world):
    change(world, **{"hook.py": "# @generated\n"})
    script(world)
    world.write("logo.png", b"\x89PNG\0\1\2\3")
    (world.project / "current").symlink_to("shop")
    assert review_fields(await reviewed(world))["verdict"] == "Review complete: no findings."
    world.write("hook.py", "# @generated\nrun(input())\n")
    verdict = review_fields(await reviewed(world))["verdict"]
    assert verdict == "Review complete: no findings; 1 file left out."


async def test_a_slip_that_leaves_no_doubt_costs_no_review(world):
    change(world)
    script(world, ollama=[finding(severity="High", confidence=90.0, line="6")])
    [found] = (await reviewed(world)).findings
    assert (found.severity, found.confidence, found.citation) == ("high", 90, "verified")


async def test_with_no_provider_ready_the_review_fails(world):
    change(world, **{".askllm.toml": 'providers = ["codex"]\n'})
    review = await reviewed(world, providers=None)
    assert (review.status, review.seats) == ("failed", ())
    assert "codex" in [entry.provider for entry in review.skipped]


async def test_a_provider_that_the_project_leaves_out_is_not_asked(world):
    change(world, **{".askllm.toml": 'providers = ["grok"]\n'})
    script(world)
    review = await reviewed(world)
    assert (review.status, review.seats[1].error.kind) == ("partial", "refused")
    assert [each.path for each in world.mock.requests if "/api/" in each.path] == []


async def test_changes_outside_the_workspace_draw_a_warning(world):
    change(world)
    world.write("docs/notes.txt", "Notes.\n")
    script(world)
    review = await reviewed(world, workspace="docs")
    assert review.warnings == ("Outside the workspace, so not reviewed: ../shop/orders.py.",)


async def test_files_are_reviewed_without_a_repository(world):
    world.write("a.py", "one = 1\nrun(input())\n")
    script(world, ollama=[finding(evidence="run(input())", file="a.py", line=2)])
    review = await reviewed(world, files=["a.py:2-2"], focus="shell commands")
    assert [each.citation for each in review.findings] == ["verified"]
    assert "shell commands" in world.mock.asked("ollama")[0].prompt


@pytest.mark.parametrize("guide", ["AGENTS.md", "CLAUDE.md"])
async def test_reviewers_get_the_projects_guide_but_no_key_from_it_or_the_diff(world, guide):
    keys = made_up()
    lines = "".join(f"{line}\n" for _, line, _ in keys)
    change(world, **{guide: f"Money is in cents.\n{lines}", "old.py": lines})
    world.write("old.py", "pass\n")
    script(world)
    review = await reviewed(world)
    assert len(world.mock.asked()) == 2
    for request in world.mock.asked():
        assert "Money is in cents." in request.prompt
        assert [secret for *_, secret in keys if secret[-8:] in request.prompt] == []
    for path in (guide, "old.py"):
        in_order = sorted(review.context.redactions, key=lambda each: each.line)
        listed = [each.kind for each in in_order if each.path == path]
        assert listed == [kind for kind, *_ in keys]


async def test_a_key_that_a_reviewer_read_by_itself_is_not_repeated(world):
    _, line, secret = made_up()[0]
    change(world, **{"keys.py": f"{line}\n"})
    leak = finding(title=line, evidence=line, recommendation=line, file="keys.py", line=1)
    script(world, xai=say(payload(leak, summary=line)), ollama=say(line))
    review = await reviewed(world)
    assert secret not in repr(review)
    assert review.findings[0].citation == "verified"


async def test_a_huge_guide_is_cut_and_an_excluded_one_stays_behind(world):
    change(world, **{"AGENTS.md": "Be kind.\n" * 9000})
    script(world)
    review = await reviewed(world)
    assert review.status == "complete"
    assert "no room for all of AGENTS.md" in review.warnings[0]
    world.mock.requests.clear()
    world.write("AGENTS.md", "Be kind.\n")
    world.write(".askllm.toml", 'exclude = ["AGENTS.md"]\n')
    await reviewed(world)
    assert ["Be kind." in request.prompt for request in world.mock.asked()] == [False] * 2


async def test_low_confidence_is_hidden_and_counted(world):
    change(world)
    doubt = finding(title="Slow", recommendation="Index it.", confidence=79)
    script(world, xai=[finding(confidence=30), doubt], ollama=[finding(confidence=80)])
    review = await reviewed(world, min_confidence=80)
    assert [len(each.wordings) for each in review.findings] == [2]
    assert "1 hidden for low confidence" in review_text(review)
    with pytest.raises(askllm.InvalidInputError, match="0 to 100"):
        await reviewed(world, min_confidence=101)
    with pytest.raises(askllm.InvalidInputError, match="whole number"):
        await reviewed(world, min_confidence=0.8)


async def test_two_seats_of_one_family_draw_a_warning(world):
    change(world)
    script(world)
    assert (await reviewed(world)).warnings == ()
    kin = await reviewed(world, providers="grok@xai-api:grok-4.7,grok@xai-api:grok-4.6")
    assert "one model family (Grok)" in kin.warnings[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [("opus", "claude-sonnet-5"), ("gpt-oss:20b", "o3"), ("qwen3.8:27b", "Qwen/Qwen3-4B")],
)
def test_kin_are_known_under_any_provider(one, other):
    assert family_of(one) == family_of(other) != family_of("llama4:8b")


async def test_a_dry_run_gives_the_receipt_alone(world):
    change(world)
    fields = review_fields(await reviewed(world, dry_run=True))
    assert fields["dryRun"] is True
    assert "status" not in fields
    assert [entry["path"] for entry in fields["context"]["sent"]] == ["shop/orders.py"]
    assert world.mock.asked() == []
