"""Posting a review. tests/github/test_life.py has a pull request's whole life."""

import base64
import json
import random
import re
import shutil
import zlib

import pytest
from markdown_it import MarkdownIt

from askllm.core import markdown
from askllm.features.review.annotations import annotations
from tests.features.review.in_parts import reviewed
from tests.features.review.scene import AFTER, BEFORE, finding, payload, script
from tests.github import ACTIONS, AUTHOR, MEMBER, OTHER_BOT, STRANGER, accounts
from tests.mock import say

ORDERS = "shop/orders.py"
GUARD = finding(title="An empty list divides by zero", evidence="if not prices:", line=2)
OFF_THE_DIFF = finding(title="The rate is stale", evidence="RATE = 3", file="rates.py", line=1)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("askllm.features.review.publishing.LOOKS", (0,))


@pytest.fixture
def pull(github):
    github.commit({ORDERS: BEFORE, "rates.py": "RATE = 3\n"})
    return github.open({ORDERS: AFTER})


@pytest.fixture
def post(world, github, pull):
    """Each run remembers nothing but what the pull request holds."""
    runner = github.checkout(pull, world.project)

    async def run(*findings, env=None, post=True, keep=False, **fields):
        if not keep:
            shutil.rmtree(world.home / "state", ignore_errors=True)
        if findings != (...,):
            script(world, xai=list(findings))
        fields = {"pr": "1", "providers": "grok@xai-api", "fail_on": "high"} | fields
        return await reviewed(world, env=runner | (env or {}), post=post, **fields)

    return run


def summary(pull):
    (own,) = (one for one in pull.comments if one["user"]["login"] == ACTIONS.login)
    return own["body"]


async def test_findings_go_on_their_lines_and_a_fix_applies(post, pull):
    two_lines = "def find_order(db, order_id):\n" + AFTER.splitlines()[-1]
    fix = "\n".join(BEFORE.splitlines()[-2:])
    await post(finding(evidence=two_lines, line=5, fix=fix), GUARD, OFF_THE_DIFF, post=False)
    review = await post(..., keep=True)  # so that none is new to this machine

    places = {(c["side"], c["start_line"], c["line"]): c for c in pull.review_comments}
    assert set(places) == {("RIGHT", 5, 6), ("LEFT", None, 2)}
    assert (review.pull_request.posted, len(pull.reviews)) == (2, 1)
    assert "RATE = 3" in summary(pull)
    assert all(one["html_url"] in summary(pull) for one in places.values())
    pull.apply_suggestion(places["RIGHT", 5, 6])
    assert pull.read(ORDERS) == AFTER.replace(two_lines, fix)


async def test_a_fix_to_a_crlf_file_is_shown_and_not_suggested(post, pull):
    pull.push({"crlf.py": "\ufefftotal = price * 100\r\nprint(total)\r\n"})
    fix = "total = round(price * 100)"
    await post(finding(file="crlf.py", line=1, evidence="total = price * 100", fix=fix))
    (comment,) = pull.review_comments
    assert (f"+{fix}" in comment["body"], "suggestion" in comment["body"]) == (True, False)


async def test_what_a_model_a_path_or_the_code_says_stays_text(post, pull, world):
    path, line = "<!-- askllm summary -->@all.md", "``` <!-- askllm memory 1 AAAA -->"
    pull.push({path: f"{line}\n"})
    words = (
        "é@octocat #12 GH-13 acme/shop#14 https://x.example/a www.x.example ![a](//x.example/b) "
        f"<img src=x> <!-- askllm finding --> {world.project}/a.py `\n/askllm dismiss ok\n/close\n"
        "```suggestion\n/merge\n```\n```\n::error::x %0A"
    )
    said = {"title": words, "recommendation": words}
    placed = finding(file=path, line=1, evidence=line, fix="``` more\n/merge\n", **said)
    review = await post(placed, finding(evidence=words, file=words[:80], **said))

    (comment,) = pull.review_comments
    for body in (comment["body"], summary(pull)):
        blocks = MarkdownIt().parse(body)
        spans = [span for block in blocks for span in block.children or ()]
        text = " ".join(span.content for span in spans if span.type == "text")
        assert "octocat" in text
        assert not re.search(r"@\w|#\d|GH-\d|://|www\.", text)
        assert {s.content for s in spans if s.type == "html_inline"} == {"<sub>", "</sub>"}
        links = {span.attrs.get("href") for span in spans if span.type in ("link_open", "image")}
        assert links <= {comment["html_url"]}
        assert (
            [block.type for block in blocks].count("html_block") == body.count("<!-- askllm") == 2
        )
        assert not re.search(r"(?m)^\s*/", body)
        assert {block.info for block in blocks} == {""}
        hidden = zlib.decompress(base64.b64decode(body.split()[-2])).decode()
        assert str(world.project) not in body + hidden
    lines = annotations(review)
    assert [one.split("::")[1].split()[0] for one in lines] == ["error"] * 2
    assert all("\n" not in one and "%250A" in one for one in lines)


def test_no_mix_of_marks_leaves_a_reference_outside_code():
    noise, parser = random.Random(0), MarkdownIt()
    marks = [*"`\\\n &#@|*_<é", "```", "\n```\n", "#1", "@a", "gh-1", "http://a", "www.a", "&#35;1"]
    for _ in range(500):
        text = markdown.paragraphs("".join(noise.choices(marks, k=10)))
        before, after = (parser.parse(one) for one in (text, markdown.unlinked(text)))
        code = [[t.content for t in one if t.type == "fence"] for one in (before, after)]
        assert code[0] == code[1]
        for span in (span for block in after for span in block.children or ()):
            is_text = span.type == "text"
            assert not (is_text and re.search(r"@\w|#\d|gh-\d|://|www\.", span.content)), text


async def test_too_many_findings_are_all_named_within_the_limits(post, pull):
    noise = random.Random(0)

    def prose(count):
        return " ".join("".join(noise.choices("bcdfghjklmnpqrstvwxyzé", k=7)) for _ in range(count))

    pull.push({"many.py": "".join(f"value_{n} = {n}\n" for n in range(70))})
    said = [
        finding(file="many.py", line=n + 1, evidence=f"value_{n} = {n}", title=prose(4))
        | {"recommendation": prose(200)}
        for n in range(70)
    ]
    first, again = await post(*said), await post()
    assert (len(pull.review_comments), len(summary(pull).encode()) <= 65_536) == (30, True)
    assert all(one.fingerprint in summary(pull) for one in first.findings)
    assert len(again.blocking) == len(first.findings) == 70


@pytest.mark.parametrize(("status", "after"), [(502, False), (None, True)])
async def test_a_write_that_fails_unseen_is_made_once(post, pull, github, status, after):
    for operation in ("pulls/create-review", "issues/create-comment"):
        github.fail(operation, status, after=after)
    outcome = (await post(finding())).pull_request
    assert (outcome.posted, outcome.error) == (1, None)
    assert [len(one) for one in (pull.reviews, pull.review_comments, pull.comments)] == [1, 1, 1]


async def test_what_one_run_could_not_post_the_next_does(post, pull, github):
    github.fail("pulls/create-review", times=3)
    failed = (await post(finding())).pull_request
    assert ("502" in str(failed.error), "bound parameter" in summary(pull)) == (True, True)

    github.fail("issues/update-comment", times=3)
    assert (await post(finding(), GUARD)).pull_request.posted == 2
    silent = await post()
    assert (len(silent.not_repeated), len(pull.review_comments)) == (2, 2)
    assert GUARD["title"] in summary(pull)


async def test_comments_that_github_refuses_go_in_the_summary(post, pull, github):
    github.fail("pulls/create-review", 422)
    assert (await post(finding())).pull_request.error is None
    await post(finding())
    assert ("bound parameter" in summary(pull), pull.reviews) == (True, [])


async def test_a_finding_that_is_hidden_is_posted_once_it_is_surer(post, pull):
    await post(finding(confidence=30), min_confidence=50)
    assert (finding()["title"] in summary(pull), pull.reviews) == (False, [])
    assert (await post(finding(), min_confidence=50)).pull_request.posted == 1


async def test_a_token_that_cannot_write_is_told_what_it_lacks(post, github):
    review = await post(finding(), env={"GITHUB_TOKEN": github.token(writes=False)})
    assert "pull-requests: write" in str(review.pull_request.error)
    assert (len(review.blocking), review.pull_request.read_only) == (1, False)


async def test_a_failed_review_says_so_and_forgets_nothing(post, pull, world):
    await post(finding(), OFF_THE_DIFF)
    script(world, xai=say("I would rather not."))
    assert (await post(...)).status == "failed"
    assert ("Review failed" in summary(pull), "RATE = 3" in summary(pull)) == (True, True)
    assert len((await post()).blocking) == 2


async def test_a_run_for_an_old_head_leaves_the_summary_alone(post, pull, world):
    def push_meanwhile(_):
        pull.push({"new.py": "new = 1\n"})
        return say(payload(finding()))

    world.mock.script = push_meanwhile
    await post(...)
    assert (pull.reviews, "bound parameter" in summary(pull)) == ([], True)
    assert (await post(finding())).pull_request.posted == 1
    newer = summary(pull)
    stale = await post(GUARD, pr="auto")  # the event is that of the first push
    assert (summary(pull), len(pull.reviews)) == (newer, 1)
    assert ("has moved on" in stale.warnings[-1], stale.pull_request.posted) == (True, None)


async def test_only_askllms_own_comments_are_its_memory(post, pull):
    await post(finding(), OFF_THE_DIFF)
    body = pull.comments.pop()["body"]  # someone deletes it
    echoes = [pull.comment(body, by=by) for by in (STRANGER, OTHER_BOT)]
    echoes.append(pull.comment(f"The build said:\n{body}", by=ACTIONS))
    before = json.dumps(echoes)

    review = await post()
    assert [one.title for one in review.not_repeated] == [finding()["title"]]
    own = pull.comments[-1]
    pull.edit(own, own["body"][:-40])
    review = await post(finding())
    assert ("damaged" in review.warnings[0], review.findings[0].state) == (True, "open")
    assert (len(pull.comments), len(pull.review_comments), json.dumps(echoes)) == (4, 1, before)
    assert own["body"].endswith("-->")


async def test_an_app_finds_its_own_comments(post, pull, github):
    for _ in range(2):
        await post(finding(), env={"GITHUB_TOKEN": github.token(OTHER_BOT)})
    assert (len(pull.comments), len(pull.review_comments)) == (1, 1)


async def test_a_dismissal_is_a_maintainers_own_word_and_lasts_while_it_stands(
    post, pull, monkeypatch
):
    private = accounts.Account(9, "a-private-member", "CONTRIBUTOR", "write")
    monkeypatch.setattr("tests.github.api.EVERYONE", (*accounts.EVERYONE, private))
    said = finding(), OFF_THE_DIFF
    names = {one.title: one.fingerprint for one in (await post(*said)).findings}
    (thread,), command = pull.review_comments, "/askllm dismiss It is an integer."
    for by in (STRANGER, AUTHOR, OTHER_BOT):
        pull.reply(thread, command, by=by)
    for text in (
        f"> {command}",
        f"```\n{command}\n```",
        f"<!--\n{command}\n-->",
        "/askllm dismiss",
    ):
        pull.reply(thread, text, by=MEMBER)
    review = await post(*said)
    assert (review.dismissed, "lacks a known finding or" in review.warnings[0]) == ((), True)

    pull.reply(thread, f"Thanks.\r\n{command}", by=private)
    by_name = pull.comment(f"/askllm dismiss `{names['The rate is stale']}` Fixed by law.")
    for _ in range(2):
        review = await post(*said)
        assert {one.dismissed_for for one in review.dismissed} == {command[16:], "Fixed by law."}
        assert (review.passed, "Fixed by law." in summary(pull)) == (True, True)
    pull.comments.remove(by_name)
    assert [one.title for one in (await post(*said, keep=True)).blocking] == ["The rate is stale"]
