"""The stand-in behaves as GitHub's docs say, and its checks can fail."""

import httpx
import pytest

from tests.github import MEMBER, STRANGER, GitHub
from tests.github.repository import NAME, git

OLD = "".join(f"line {n}\n" for n in range(1, 41))
NEW = OLD.replace("line 5\n", "five\n").replace("line 30\n", "thirty\n")
REPO = f"/repos/{NAME}"


def caller(github, token=None):
    headers = {"Authorization": f"Bearer {token or github.token()}"}
    return httpx.Client(base_url=github.api_url, headers=headers, verify=False)


def review(**comment):
    return {"event": "COMMENT", "comments": [{"path": "a.txt", "body": "Hm."} | comment]}


@pytest.fixture
def pull(github):
    github.commit({"a.txt": OLD, "b.txt": "b\n"})
    return github.open({"a.txt": NEW})


@pytest.fixture
def api(github):
    with caller(github) as client:
        yield client


@pytest.mark.parametrize("enterprise", [False, True])
def test_each_operation_answers_as_described(enterprise):
    with GitHub(enterprise=enterprise) as github, caller(github, github.token(MEMBER)) as api:
        first = github.commit({"a.txt": OLD})
        pull = github.open({"a.txt": NEW}, fork=True)
        github.commit({"b.txt": "b\n"})
        assert api.get("/user").json()["login"] == MEMBER.login
        assert api.get(REPO).json()["clone_url"] == github.clone_url
        assert api.get(f"{REPO}/pulls/1").json()["head"]["repo"]["fork"]
        compared = api.get(f"{REPO}/compare/main...{pull.head}").json()
        assert (compared["merge_base_commit"]["sha"], compared["status"]) == (first, "diverged")
        assert api.get(f"{REPO}/pulls/1/files").json()[0]["patch"].startswith("@@ -2,7 +2,7 @@")
        api.post(f"{REPO}/pulls/1/reviews", json=review(line=5))
        inline = api.get(f"{REPO}/pulls/1/comments").json()[0]["id"]
        api.post(f"{REPO}/pulls/1/comments/{inline}/replies", json={"body": "So?"})
        api.patch(f"{REPO}/pulls/comments/{inline}", json={"body": "Edited."})
        assert [c["body"] for c in pull.review_comments] == ["Edited.", "So?"]
        assert len(api.get(f"{REPO}/pulls/1/reviews").json()) == 2
        said = api.post(f"{REPO}/issues/1/comments", json={"body": "One."}).json()["id"]
        api.patch(f"{REPO}/issues/comments/{said}", json={"body": "Two."})
        assert api.get(f"{REPO}/issues/comments/{said}").json()["body"] == "Two."
        api.delete(f"{REPO}/issues/comments/{said}")
        assert api.get(f"{REPO}/issues/1/comments").json() == []
        rights = api.get(f"{REPO}/collaborators/{STRANGER.login}/permission").json()
        assert rights["permission"] == "read"
        assert max(call.status for call in github.calls) < 300


def test_a_violation_fails_the_test():
    with pytest.raises(AssertionError) as failure, GitHub(enterprise=True) as github:  # noqa: PT012
        github.commit({"a.txt": OLD})
        pull = github.open({"a.txt": NEW})
        with caller(github) as api:
            api.get(f"{github.url}{REPO}/pulls/1")
            api.get(f"{REPO}/pulls/one")
            api.get(f"{REPO}/pulls/1/comments?perPage=5")
            api.post(f"{REPO}/pulls/1/reviews", json=review(line="5", startLine=4))
            api.post(f"{REPO}/issues/1/comments", json={})
            pull.comment("Hi.")["author_association"] = "FRIEND"
            api.get(f"{REPO}/issues/1/comments")
            github.fail("pulls/get", 403, retry_after=600)
            assert api.get(f"{REPO}/pulls/1").headers["Retry-After"] == "600"
            api.get(f"{REPO}/pulls/1")
    for fault in (
        "no such operation",
        "'one' is not of type 'integer'",
        "no parameter perPage",
        "$.comments[0].line: '5' is not of type 'integer'",
        "no field startLine",
        "'body' is a required property",
        "the reply: $[0].author_association",
        "sooner than Retry-After",
    ):
        assert fault in str(failure.value)


def test_a_review_with_one_bad_comment_is_refused_whole(pull, api):
    for comment, fault in [
        ({"line": 9}, "part of the diff"),
        ({"line": 30, "start_line": 5}, "same hunk"),
        ({"line": 5, "start_line": 5}, "must precede"),
        ({"line": 1, "path": "b.txt"}, "Path could not"),
        ({"line": 5, "body": "x" * 65537}, "too long"),
    ]:
        body = review(line=5)
        body["comments"] += review(**comment)["comments"]
        reply = api.post(f"{REPO}/pulls/1/reviews", json=body)
        assert (reply.status_code, fault in reply.text) == (422, True)
    assert api.post(f"{REPO}/issues/1/comments", json={"body": "x" * 65537}).status_code == 422
    assert pull.reviews == pull.review_comments == pull.comments == []
    assert api.post(f"{REPO}/pulls/1/reviews", json=review(start_line=2, line=8)).is_success


def test_tokens(github, pull, api):
    assert api.get("/user").status_code == 403
    with caller(github, github.token(writes=False)) as reader, caller(github, "wrong") as nobody:
        assert reader.get(f"{REPO}/pulls/1").is_success
        assert reader.post(f"{REPO}/issues/1/comments", json={"body": "Hi."}).status_code == 403
        assert nobody.get(f"{REPO}/pulls/1").status_code == 401
        del nobody.headers["Authorization"]
        assert nobody.get(f"{REPO}/pulls/1").status_code == 404
    assert pull.comments == []


def test_pages(pull, api):
    for n in range(101):
        pull.comment(str(n))
    assert len(api.get(f"{REPO}/issues/1/comments").json()) == 30
    first = api.get(f"{REPO}/issues/1/comments?per_page=500")
    second = api.get(first.links["next"]["url"])
    assert [c["body"] for c in second.json()] == ["100"]
    assert set(second.links) == {"prev", "first"}


def test_an_outage_comes_before_or_after_the_write(github, pull, api):
    for after in (False, True):
        github.fail("issues/create-comment", after=after)
        assert api.post(f"{REPO}/issues/1/comments", json={"body": "Hi."}).status_code == 502
        assert len(pull.comments) == after


def test_comments_follow_their_lines_until_those_change(github, pull, api):
    pull.review("", [*review(line=5)["comments"], *review(start_line=29, line=30)["comments"]])
    pull.push({"a.txt": "top\n" + NEW.replace("five", "5")})
    github.commit({"b.txt": "later\n"})
    pull.push({}, force=True)
    listed = api.get(f"{REPO}/pulls/1/comments").json()
    places = [(c["start_line"], c["line"], c["original_line"]) for c in listed]
    assert places == [(None, None, 5), (30, 31, 30)]
    assert git(github.repository.bare, "rev-parse", "refs/pull/1/head^") == pull.base


def test_a_runner_gets_one_commit_and_git_needs_the_token(github, pull, tmp_path):
    github.checkout(pull, tmp_path / "kept")
    assert git(tmp_path / "kept", "rev-list", "--count", "HEAD") == "1"
    assert git(tmp_path / "kept", "ls-remote", "origin", "refs/pull/1/head").startswith(pull.head)
    github.checkout(pull, tmp_path / "bare", keep_credentials=False)
    with pytest.raises(AssertionError, match="could not read Username"):
        git(tmp_path / "bare", "ls-remote", "origin")
