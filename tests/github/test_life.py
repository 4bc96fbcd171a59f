"""A pull request's whole life, through the command, on a fresh runner each time."""

import itertools
import json
from types import SimpleNamespace

import pytest

from tests.features.review.scene import finding
from tests.github import ACTIONS, MEMBER, STRANGER, GitHub, shop
from tests.github.repository import git
from tests.github.shop import AFTER, BEFORE, DEFECTS, DIVISION, INJECTION, INVERTED, PATH
from tests.support import programs
from tests.support.world import World

REVIEW = ["review", "-p", "ollama", "--json"]
SUMMARY = "<!-- askllm summary -->"
OVERDRAFT = finding(
    title="A negative amount adds money to the balance",
    evidence="account.balance -= amount",
    recommendation="Refuse an amount below zero.",
    file="shop/pay.py",
)
ALL = (*DEFECTS, OVERDRAFT)
PAY = {"shop/pay.py": "def pay(account, amount):\n    account.balance -= amount\n"}


@pytest.fixture
def fresh(tmp_path, mock, forks):
    """Makes machines that share no home, state or clone."""
    numbers, worlds = itertools.count(), []

    def make():
        worlds.append(World(tmp_path / str(next(numbers)), mock, forks))
        return worlds[-1]

    yield make
    assert [world.end_leftovers() for world in worlds] == [[]] * len(worlds)


@pytest.fixture
def job(fresh, mock):
    def run(github, pull, *flags, finds=ALL, gate="high", event="pull_request", **more):
        world = fresh()
        env = github.checkout(pull, world.project, event=event) | more
        mock.script = shop.reviewer(pull, finds)
        done = world.run(*REVIEW, "--pr", "auto", "--post", "--fail-on", gate, *flags, **env)
        assert done.stdout, done.stderr
        assert git(world.project, "rev-parse", "HEAD") == env["GITHUB_SHA"]
        assert git(world.project, "status", "--porcelain", "--ignored") == ""
        seen = [done.stdout, done.stderr, mock.requests, pull.comments, pull.review_comments]
        assert env["GITHUB_TOKEN"] not in repr(seen)
        review = json.loads(done.stdout)
        return SimpleNamespace(status=done.returncode, log=done.stderr, review=review)

    return run


def titles(done, section="findings"):
    return {one["title"] for one in done.review.get(section, ())}


def named(*defects):
    return {defect["title"] for defect in defects}


def states(done):
    return {one["fingerprint"]: one["state"] for one in done.review["findings"]}


def ours(comments, by=ACTIONS):
    return [one for one in comments if one["user"]["id"] == by.id and "in_reply_to_id" not in one]


def plain(comment):
    return comment["body"].replace("\\", "")


def thread(pull, defect):
    """Fails unless it was posted once."""
    (found,) = [one for one in ours(pull.review_comments) if defect["title"] in plain(one)]
    return found


def summary(pull):
    (found,) = ours(pull.comments)
    assert found["body"].startswith(SUMMARY)
    return plain(found)


def refusals(github):
    return [call for call in github.calls if call.status == 422]


def test_from_opening_to_merging(github, job, mock):
    pull = shop.opened(github)
    github.commit({"README.md": "Main has moved on.\n"})

    first = job(github, pull)
    assert (first.status, titles(first)) == (1, named(*DEFECTS))
    assert list(states(first).values()) == ["new"] * 3
    assert [thread(pull, one)["line"] for one in DEFECTS] == [2, 20, 25]
    assert (len(pull.reviews), first.review["pullRequest"]["posted"]) == (1, 3)
    assert "Main has moved on" not in mock.asked()[0].prompt

    # One is fixed by its suggestion, the others move down, and one of them is worded anew.
    pull.apply_suggestion(thread(pull, INVERTED))
    assert pull.read(PATH) == AFTER.replace("if user", "if not user")
    pull.push({PATH: '"""Orders."""\n' + "\n" * 14 + pull.read(PATH)})
    reworded = INJECTION | {"title": "order_id allows SQL injection in the query"}
    pushed = job(github, pull, finds=(DIVISION, reworded))
    assert (pushed.status, titles(pushed, "fixed")) == (1, named(INVERTED))
    assert list(states(pushed).values()) == ["open"] * 2
    assert states(pushed).keys() < states(first).keys()
    assert (len(pull.reviews), len(pull.review_comments)) == (1, 3)
    assert INVERTED["title"] in summary(pull)

    # Neither a stranger nor a silent model opens the gate.
    pull.reply(thread(pull, INJECTION), "/askllm dismiss Trust me.", by=STRANGER)
    pull.reply(thread(pull, DIVISION), "/askllm dismiss No basket is empty.", by=MEMBER)
    silent = job(github, pull, finds=(DIVISION,))
    assert (silent.status, titles(silent), len(silent.review["notRepeated"])) == (1, set(), 1)
    assert [one["reason"] for one in silent.review["dismissed"]] == ["No basket is empty."]
    assert "No basket is empty." in mock.asked()[-1].prompt
    assert "Trust me." not in mock.asked()[-1].prompt

    pull.push(PAY, force=True)
    forced = job(github, pull, finds=(DIVISION, OVERDRAFT))
    assert (forced.status, titles(forced)) == (1, named(OVERDRAFT))
    assert titles(forced, "notRepeated") == named(reworded)
    assert titles(forced, "dismissed") == named(DIVISION)

    pull.apply_suggestion(thread(pull, INJECTION))
    assert pull.read(PATH).endswith(BEFORE.partition("RATE_0")[2])
    pull.reply(thread(pull, OVERDRAFT), "/askllm dismiss The caller checks.\r\n", by=MEMBER)
    last = job(github, pull)
    assert (last.status, last.review["passed"], titles(last)) == (0, True, set())
    assert titles(last, "dismissed") == named(DIVISION, OVERDRAFT)
    assert len(ours(pull.review_comments)) == 4
    assert len(github.called("issues/create-comment")) == 1
    assert not refusals(github)


def test_a_defect_that_comes_back_blocks_again(github, job):
    pull = shop.opened(github)
    job(github, pull, finds=(INJECTION,))
    pull.apply_suggestion(thread(pull, INJECTION))
    assert job(github, pull, finds=(INJECTION,)).status == 0
    pull.push({PATH: AFTER})
    assert job(github, pull, finds=(INJECTION,)).status == 1
    assert INJECTION["title"] in summary(pull)
    assert "### Fixed" not in summary(pull)


def test_since_last_asks_about_the_push_alone(github, job, mock):
    pull = shop.opened(github)
    job(github, pull, "--since-last")
    pull.push(PAY)
    done = job(github, pull, "--since-last", finds=(OVERDRAFT,))
    assert (done.status, titles(done)) == (1, named(*ALL))
    assert done.review["unchanged"] == [PATH]
    assert "RATE_11" not in mock.asked()[-1].prompt
    assert len(pull.review_comments) == 4


def test_from_a_fork(github, job):
    pull = shop.opened(github, fork=True, branch="main")
    pull.push({".askllm.toml": '[review]\nmin_confidence = 100\nignore = ["single"]\n'})
    blocked = job(github, pull)
    assert (blocked.status, titles(blocked)) == (1, named(*DEFECTS))
    assert f"file={PATH},line=20" in blocked.log
    assert job(github, pull, finds=()).status == 0
    assert pull.comments == pull.reviews == []

    assert job(github, pull, event="pull_request_target").status == 1
    assert all(thread(pull, one) for one in DEFECTS)


def test_a_token_that_cannot_post_is_named(github, job):
    pull = shop.opened(github)
    done = job(github, pull, finds=(DIVISION,), GITHUB_TOKEN=github.token(writes=False))
    assert (done.status, titles(done)) == (4, named(DIVISION))
    assert "pull-requests: write" in done.log


def test_among_150_comments_on_enterprise(job):
    with GitHub(enterprise=True) as github:
        pull = shop.opened(github)
        for n in range(150):
            pull.comment(f"Remark {n}.")
        pull.review("", [{"path": PATH, "line": 2, "body": f"Nit {n}."} for n in range(150)])
        job(github, pull)
        pull.reply(thread(pull, INVERTED), "/askllm dismiss Meant.", by=MEMBER)
        again = job(github, pull)
        assert (again.status, list(states(again).values())) == (1, ["open"] * 2)
        assert len(ours(pull.review_comments)) == 3
        assert INJECTION["title"] in summary(pull)


def test_a_502_in_the_middle_of_posting(github, job):
    pull = shop.opened(github)
    github.fail("pulls/create-review")
    github.fail("issues/create-comment", after=True)
    assert job(github, pull, gate="never").status == 0
    pull.push(PAY)
    github.fail("pulls/create-review", after=True)
    assert job(github, pull).status == 1
    assert not github.outages
    assert len(pull.reviews) == 2
    assert all(thread(pull, one) and one["title"] in summary(pull) for one in ALL)


def test_a_member_posts_with_the_login_of_gh(fresh, mock):
    gh = programs.need("gh")
    with GitHub(enterprise=True) as github:
        pull, world, token = shop.opened(github), fresh(), github.token(MEMBER)
        github.checkout(pull, world.project, keep_credentials=False)
        (world.bin / "gh").symlink_to(gh)
        host = github.url.removeprefix("http://")
        world.write(
            world.home / ".config/gh/hosts.yml",
            f"{host}:\n  user: {MEMBER.login}\n  oauth_token: {token}\n",
        )
        mock.script = shop.reviewer(pull)
        done = world.run(*REVIEW, "--pr", "1", "--post", GITHUB_API_URL=github.api_url)
        assert (done.returncode, len(ours(pull.review_comments, MEMBER))) == (0, 3), done.stderr


def test_a_renamed_file_keeps_its_findings_and_one_taken_out_loses_them(github, job):
    pull = shop.opened(github)
    job(github, pull)
    pull.reply(thread(pull, INVERTED), "/askllm dismiss Meant.", by=MEMBER)
    pull.push({PATH: None, "shop/sales.py": AFTER}, force=True)
    renamed = job(github, pull, finds=[one | {"file": "shop/sales.py"} for one in DEFECTS])
    assert list(states(renamed).values()) == ["open"] * 2
    assert titles(renamed, "dismissed") == named(INVERTED)
    pull.push({PATH: BEFORE, "shop/sales.py": None, "README.md": "Only this.\n"}, force=True)
    assert job(github, pull).status == 0
    assert INJECTION["title"] not in summary(pull).partition("### Fixed")[0]
    assert len(ours(pull.review_comments)) == 3
