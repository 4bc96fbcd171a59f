"""A dismissal covers one defect, for one user or for the team."""

import json
from pathlib import Path

import pytest
from attrs import evolve

from askllm.features.review import dismissals
from askllm.features.review.memory import Dismissal
from tests.features.review.scene import AFTER, change, finding, git, script
from tests.features.review.test_recall import FILE, GROK, KEY, REWORDED, record
from tests.store.formats import stored
from tests.support.in_process import run_here

SHARED = dismissals.FILE_NAME
ONE = Dismissal(fingerprint="1a2b3c4d", file="a.py", severity="low", title="T", reason="Meant.")


def review(world, *found, arguments=("--fresh",)):
    script(world, xai=list(found))
    done = run_here(world, "review", "-p", GROK, "--fail-on", "medium", "--json", *arguments)
    return done.returncode, json.loads(done.stdout)


def dismiss(world, *arguments, status=0, **env):
    done = run_here(world, "dismiss", *arguments, **env)
    assert done.returncode == status, done
    return done.stdout + done.stderr


@pytest.fixture
def name(world):
    change(world)
    git(world, "branch", "-M", "main")
    return review(world, finding())[1]["findings"][0]["fingerprint"]


def test_it_covers_that_defect_alone_on_every_branch(world, mock, name):
    assert "SQL injection" in dismiss(world, name.upper(), "Ids are", f"ours. {KEY}")
    status, result = review(world, finding(), arguments=())
    assert (status, result["findings"], len(result["dismissed"])) == (0, [], 1)
    assert len(mock.asked()) == 1  # the answer was reused
    git(world, "switch", "-qc", "other")
    world.write(FILE, "import db\n" * 20 + AFTER)
    assert review(world, REWORDED)[0] == 0
    assert '"reason": "Ids are ours. [REDACTED]"' in mock.asked()[-1].prompt
    another = finding(title="The cursor is never closed", recommendation="Use a with block.")
    assert [one["title"] for one in review(world, another)[1]["findings"]] == [another["title"]]
    assert len(review(world, finding(severity="critical"))[1]["findings"]) == 1
    git(world, "switch", "-q", "main")

    with stored.database(world) as db:
        db.execute("UPDATE memories SET kept_at = 0")
        db.execute("UPDATE jobs SET started_at = 0")
    assert review(world, finding())[0] == 0
    assert dismiss(world, "--list").split("\t")[:4] == [name, "own", "high", FILE]
    assert KEY not in stored.dump(world)
    dismiss(world, "--undo", name)
    assert review(world)[1]["notRepeated"][0]["fingerprint"] == name
    dismiss(world, name, "Again.")
    run_here(world, "history", "clear")
    assert json.loads(dismiss(world, "--list", "--json")) == {"dismissals": []}
    assert review(world)[0] == 0


def test_mistakes_name_their_remedy(world, name):
    assert "is no fingerprint" in dismiss(world, "1", "Why", status=2)
    assert "needs a reason" in dismiss(world, name, status=2)
    assert "has a finding 00000000" in dismiss(world, "00000000", "Why", status=2)
    assert "is not dismissed" in dismiss(world, "--undo", name, status=2)
    assert "ASK_LLM_HISTORY=0" in dismiss(world, name, "Why", status=2, ASK_LLM_HISTORY="0")
    world.write(SHARED, "version = 2\n")
    assert "update askllm" in dismiss(world, "--shared", name, "Why", status=2)
    assert (world.project / SHARED).read_text() == "version = 2\n"


@pytest.mark.parametrize(("path", "line"), [("key.py", 'KEY = "{}"\n'), (".env", "KEY={}\n")])
def test_another_secret_in_the_same_place_is_not_dismissed(world, path, line):
    change(world)
    world.write(path, line.format(KEY))
    (found,) = review(world, arguments=["--dry-run"])[1]["findings"]
    dismiss(world, found["fingerprint"], "Revoked.")
    dismiss(world, found["fingerprint"], "Revoked.", "--shared")
    assert KEY not in (world.project / SHARED).read_text()
    assert review(world)[0] == 0
    world.write(path, line.format(KEY[:-4] + "Zq7x"))
    assert [one["state"] for one in review(world)[1]["findings"]] == ["new"]


def test_the_shared_file_is_read_from_the_base(world, name):
    git(world, "switch", "-qc", "topic")
    dismiss(world, name, "Ids are ours.", "--shared")
    record(world)
    status, result = review(world, finding(), arguments=["main"])
    assert status
    assert "cannot dismiss its own findings" in " ".join(result["warnings"])
    git(world, "switch", "-q", "main")
    git(world, "checkout", "topic", "--", SHARED)
    record(world)
    world.write(FILE, AFTER)
    status, result = review(world, REWORDED)
    assert (status, len(result["dismissed"])) == (0, 1)
    dismiss(world, "--undo", name)
    assert name not in (world.project / SHARED).read_text()


def test_the_file_keeps_comments_and_merges(world):
    source = Path(SHARED)
    start = dismissals.with_entry("# Ask Security first.\n", ONE, source) + "# The end.\n"
    change(world, **{SHARED: start})
    git(world, "branch", "-M", "main")
    odd = 'A "quote" \\ \x7f é\n[dismissed.x]'
    others = [evolve(ONE, fingerprint=f"{digit}0000000", reason=odd, title="") for digit in "23"]
    for one in others:
        git(world, "switch", "-qc", one.fingerprint, "main")
        world.write(SHARED, dismissals.with_entry(start, one, source))
        record(world)
    git(world, "merge", "-q", "--no-edit", others[0].fingerprint)
    assert dismissals.on_disk(world.project) == [ONE, *others]
    text = (world.project / SHARED).read_text("utf-8")
    for one in others:
        text = dismissals.without_entry(text, one.fingerprint, source)
    assert text == start


def test_version_1_of_the_file_still_covers_its_finding(world):
    change(world, **{SHARED: (stored.HERE / "dismissed-1.toml").read_text("utf-8")})
    status, result = review(world, REWORDED)
    assert (status, len(result["dismissed"])) == (0, 1)


def test_the_same_line_in_another_function_is_another_defect(world, name):
    dismiss(world, name, "These ids are ours.")
    twin = AFTER.split("\n\n\n")[1].replace("find_order", "from_the_web")
    world.write(FILE, AFTER + "\n" * 20 + twin)
    status, result = review(world, finding(line=28))
    assert (status, [one["line"] for one in result["findings"]]) == (1, [28])
    assert review(world)[0] == 1
    dismiss(world, result["findings"][0]["fingerprint"], "So are these.")
    git(world, "switch", "-qc", "other")
    status, result = review(world, finding(), finding(line=28))
    assert (status, len(result["dismissed"])) == (0, 2)
