"""A branch's reviews remember: silence fixes nothing, and a change of the code does."""

import pytest
import trio

from askllm.core.requests import Caller, ReviewRequest
from tests.features.review.in_parts import defect, large_change, module, part_of, reviewed
from tests.features.review.scene import AFTER, BEFORE, SEATS, change, finding, git, payload, script
from tests.mock import say
from tests.store.formats import stored

GROK, FILE = "grok@xai-api", "shop/orders.py"
CURED = AFTER.replace('f"SELECT * FROM orders WHERE id = {order_id}"', "QUERY, [order_id]")
KEY = "ghp_" + "x7Kq2Wm9Zr4Tb8Vn1Lc6Hs3Jd5Fg0Py7Ua2E"
REWORDED = finding(title="Unescaped order_id allows SQL injection", recommendation="Bind it.")


async def again(world, *found, **fields):
    script(world, xai=list(found), ollama=list(found))
    usual = {"providers": GROK, "fresh": True, "fail_on": "high", "cross_check": False}
    return await reviewed(world, **usual | fields)


def states(review):
    named = {name: getattr(review, name) for name in ("fixed", "not_repeated", "dismissed")}
    found = [(one.state, one) for one in review.findings]
    found += [(name, one) for name, some in named.items() for one in some]
    return [(state, one.fingerprint) for state, one in found]


def record(world, message="Work"):
    git(world, "add", "-A")
    git(world, "commit", "-qm", message)


@pytest.fixture
async def name(world):
    """The fingerprint of one finding in uncommitted work, on the branch `topic`."""
    change(world)
    git(world, "branch", "-M", "main")
    git(world, "switch", "-qc", "topic")
    review = await again(world, finding())
    ((state, fingerprint),) = states(review)
    assert (state, len(fingerprint), review.branch) == ("new", 8, "topic")
    return fingerprint


async def test_a_finding_stands_until_its_code_changes(world, name):
    world.write(FILE, "import db\n" * 30 + AFTER.replace("    return db", "\treturn  db"))
    mild = REWORDED | {"severity": "low", "confidence": 5}
    review = await again(world, mild, providers="ollama", min_confidence=50)
    assert (states(review), review.passed) == ([("open", name)], False)
    world.write(FILE, f"# Orders.\n{AFTER}")
    for _ in range(2):
        review = await again(world)
        assert (states(review), review.passed) == ([("not_repeated", name)], False)
    assert review.not_repeated[0].place.line == 7
    world.write(FILE, CURED)
    review = await again(world)
    assert (states(review), review.passed) == ([("fixed", name)], True)
    assert states(await again(world)) == []
    world.write(FILE, AFTER)
    assert states(await again(world)) == [("not_repeated", name)]


async def test_what_did_not_review_the_file_neither_fixes_nor_forgets(world, name):
    world.write("other.py", "x = 1\n")
    assert states(await again(world, min_confidence=99)) == []
    assert states(await again(world, files=f"{FILE}:1-2")) == []
    git(world, "add", "other.py")
    assert states(await again(world, diff="staged")) == []
    assert states(await again(world, files=FILE)) == [("not_repeated", name)]
    world.write(FILE, CURED)
    for fields in ({"paths": "other.py"}, {"dry_run": True}, {"files": "other.py"}):
        assert states(await again(world, **fields)) == [], fields
    script(world, xai="[[auth]]")
    assert states(await reviewed(world, providers=GROK)) == []
    assert states(await again(world)) == [("fixed", name)]


@pytest.mark.parametrize("how", ["revert", "delete"])
async def test_a_file_that_leaves_is_fixed(world, name, how):
    world.write(FILE, BEFORE) if how == "revert" else (world.project / FILE).unlink()
    assert states(await again(world)) == [("fixed", name)]


async def test_it_follows_commits_renames_ranges_and_worktrees(world, name):
    record(world)
    assert states(await again(world)) == []  # it has left the diff, and is not fixed
    stands = [("not_repeated", name)]
    assert states(await again(world, diff="main")) == stands
    git(world, "mv", FILE, "shop/sales.py")
    record(world)
    git(world, "branch", "-m", "renamed")
    review = await again(world, diff="main..HEAD")
    assert (states(review), review.not_repeated[0].place.file) == (stands, "shop/sales.py")
    git(world, "switch", "-q", "main")
    assert states(await again(world, diff="main..renamed")) == stands
    assert states(await again(world, files=FILE)) == []
    tree = world.project.with_name("second")
    git(world, "worktree", "add", "-q", str(tree), "renamed")
    inside = {"roots": (tree / "shop",)}
    review = await again(world, caller=inside, diff="main")
    assert (states(review), review.not_repeated[0].place.file) == (stands, "sales.py")


async def test_a_name_that_is_used_again_starts_afresh_and_a_detached_head_goes_on(world, name):
    record(world)
    await again(world, diff="main")
    git(world, "switch", "-q", "main")
    git(world, "branch", "-D", "topic")
    git(world, "switch", "-qc", "topic")
    world.write(FILE, CURED)
    assert states(await again(world)) == []
    git(world, "switch", "-q", "--detach")
    world.write(FILE, AFTER)
    assert states(await again(world, finding())) == [("new", name)]
    record(world)
    review = await again(world, diff="main")
    assert (states(review), review.branch) == ([("not_repeated", name)], None)


async def test_a_patch_counts_for_its_own_lines(world, name):
    patch = git(world, "diff")
    world.write(FILE, CURED)
    cure = git(world, "diff")
    world.write(FILE, AFTER)
    assert states(await again(world, patch=patch)) == [("not_repeated", name)]
    assert states(await again(world, patch=cure)) == []  # which is not applied
    world.write(FILE, CURED)
    assert states(await again(world, patch=cure)) == [("fixed", name)]


async def test_twins_are_told_apart(world):
    change(world)
    twin = AFTER + "\n" * 20 + AFTER.split("\n\n\n")[1].replace("find_order", "get_order")
    world.write(FILE, twin)
    first, second = (one for _, one in states(await again(world, finding(), finding(line=28))))
    assert states(await again(world, finding(line=28))) == [
        ("open", second),
        ("not_repeated", first),
    ]
    world.write(FILE, twin.replace(AFTER, CURED))
    assert states(await again(world)) == [("fixed", first), ("not_repeated", second)]


async def test_findings_with_no_place_in_the_change_are_remembered_too(world):
    change(world, **{"caller.py": "total = average(None)\n"})
    world.write("key.py", f'KEY = "{KEY}"\n')
    lost = finding(evidence="nothing like this", file="/no/such.py")
    caller = finding(title="Passes None", evidence="average(None)", file="caller.py", line=1)
    names = {one for _, one in states(await again(world, lost, caller))}
    review = await again(world)
    assert sorted(state for state, _ in states(review)) == ["not_repeated"] * 2 + ["open"]
    assert {one for _, one in states(review)} == names
    world.write(FILE, BEFORE)
    (world.project / "key.py").unlink()
    assert set(states(await again(world))) == {("fixed", one) for one in names}


async def test_since_last_asks_only_about_what_a_seat_lacks(world, mock):
    large_change(world, 3)
    failing = {2}

    def reply(request):
        part = part_of(request)
        return "[[auth]]" if part in failing else say(payload(*[defect(0)] * (part == 0)))

    async def asked(providers=GROK):
        before, mock.script = len(mock.asked()), reply
        fields = {"since_last": True, "fresh": True, "cross_check": False, "fail_on": "high"}
        review = await reviewed(world, providers=providers, **fields)
        assert (len(review.findings), review.not_repeated, review.passed) == (1, (), False)
        return sorted(map(part_of, mock.asked()[before:])), review

    assert (await asked())[0] == [0, 1, 2]
    failing.clear()
    assert (await asked())[0] == [2]
    parts, review = await asked()
    assert (parts, review.status, review.findings[0].state) == ([], "complete", "open")
    assert review.unchanged == ("m00.py", "m01.py", "m02.py")
    world.write("m01.py", module(1) + "more = 1\n")
    record(world)
    git(world, "reset", "-q", "--soft", "HEAD~")
    assert (await asked())[0] == [1]
    assert (await asked(f"{GROK}:grok-4.6"))[0] == [0, 1, 2]


async def test_a_running_job_shows_the_fingerprint_of_its_end(world, mock):
    change(world)
    graver = say(payload(REWORDED | {"severity": "critical"}))
    script(world, xai=[finding()], ollama=f"[[delay:1]]{graver}")
    async with world.connect() as llm:
        job = await llm.service.submit(ReviewRequest(providers=SEATS), Caller.here())
        while not (early := (await llm.service.follow(job.id, deadline=0)).result.findings):
            await llm.service.follow(job.id, deadline=trio.current_time() + 0.02)
        (late,) = (await llm.service.follow(job.id)).result.findings
    assert (late.fingerprint, late.severity) == (early[0].fingerprint, "critical")


async def test_two_reviews_at_once_lose_nothing_and_double_nothing(world):
    change(world)
    other = finding(title="Divides by zero", evidence="sum(prices) / len(prices)", line=2)
    graver = say(payload(REWORDED | {"severity": "critical"}, other))
    script(world, xai=f"[[delay:0.5]]{say(payload(finding()))}", ollama=f"[[delay:0.5]]{graver}")
    async with world.connect() as llm, trio.open_nursery() as nursery:
        for seat in SEATS.split(","):
            nursery.start_soon(llm.service.run, ReviewRequest(providers=seat), Caller.here())
    assert [one.severity for one in (await again(world)).not_repeated] == ["critical", "high"]


async def test_a_damaged_memory_costs_a_warning_and_history_off_keeps_none(world, name):
    assert states(await again(world, env={"ASK_LLM_HISTORY": "0"})) == []
    with stored.database(world) as db:
        db.execute("UPDATE memories SET memory = '{\"findings\": 1}'")
    review = await again(world, finding())
    assert states(review) == [("new", name)]
    assert "memory of earlier reviews is missing" in review.warnings[0]
    assert (await again(world, finding())).warnings == ()
