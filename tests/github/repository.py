"""A repository on the stand-in: real git, and what people do on a pull request."""

import base64
import itertools
import json
import os
import re
import subprocess
from datetime import UTC, datetime, timedelta

from tests.github.accounts import ACTIONS, AUTHOR, MEMBER, OWNER, STRANGER

NAME = f"{OWNER.login}/shop"
FORK = f"{STRANGER.login}/shop"
ID = 77
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}


def git(folder, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    env = GIT_ENV | {"PATH": os.environ["PATH"], "GIT_LITERAL_PATHSPECS": "1"}
    done = subprocess.run(["git", *who, *arguments], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode(errors="replace").removesuffix("\n")


class Repository:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        self.bare, self._work = folder / f"{NAME}.git", folder / "work"
        self.pulls, self.main = {}, None
        self._ticks = itertools.count(1)
        for name in (NAME, FORK):
            git(folder, "init", "-q", "--bare", "--template=", "-b", "main", f"{name}.git")
        git(folder, "init", "-q", "--template=", "-b", "main", "work")

    def stamp(self):
        """A new id, past 32 bits as GitHub's are, and a time later than any before."""
        tick = next(self._ticks)
        now = f"{datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=tick):%Y-%m-%dT%H:%M:%SZ}"
        return {"id": 2**32 + tick, "created_at": now, "updated_at": now}

    def commit(self, files, *, on, rebased=False):
        """On top of `on`; if `rebased`, the whole branch becomes one new commit on main."""
        if on:
            git(self._work, "checkout", "-q", "--detach", "main" if rebased else on)
        if rebased:
            git(self._work, "merge", "-q", "--squash", "--ff", on)
        for name, content in files.items():
            path = self._work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        git(self._work, "add", "-A", "-f")
        git(self._work, "commit", "-q", "--allow-empty", "-m", f"Change {next(self._ticks)}")
        return git(self._work, "rev-parse", "HEAD")

    def advance_main(self, files):
        self.main = self.commit(files, on=self.main)
        git(self._work, "update-ref", "refs/heads/main", self.main)
        git(self._work, "push", "-q", self.bare, "main")
        return self.main

    def publish(self, pull):
        """As GitHub does after a push, in the base's repository even for a fork."""
        branch, refs = f"+{pull.head}:refs/heads/{pull.branch}", f"refs/pull/{pull.number}"
        git(self._work, "push", "-q", self.folder / f"{pull.source}.git", branch)
        git(self._work, "checkout", "-q", "--detach", self.main)
        git(self._work, "merge", "-q", "--no-ff", "-m", "Merge", pull.head)
        git(self._work, "push", "-qf", self.bare, f"{pull.head}:{refs}/head", f"HEAD:{refs}/merge")

    def files(self, base, head):
        """What changed since the merge base, as the API lists it."""
        words = iter(
            git(self.bare, "diff", "-M", "--name-status", "-z", f"{base}...{head}").split("\0")
        )
        statuses = {"A": "added", "D": "removed", "R": "renamed"}
        found = []
        while letter := next(words, "")[:1]:
            names = [next(words) for _ in range(1 + (letter == "R"))]
            entry = {"filename": names[-1], "status": statuses.get(letter, "modified")}
            diff = git(self.bare, "diff", "-M", f"{base}...{head}", "--", *names)
            if first := _HUNK.search(diff):
                entry["patch"] = diff[first.start() :]
            found.append(entry | ({"previous_filename": names[0]} if letter == "R" else {}))
        return found

    def follow(self, path, lines, old, new):
        """Where a range of lines has gone, or None if a push changed it."""
        first, last = lines
        shift = 0
        for before, after in hunks(git(self.bare, "diff", "-U0", old, new, "--", path)):
            start = before.start + (not before)  # an empty range names the line above it
            if start + len(before) <= first:
                shift += len(after) - len(before)
            elif start <= last:
                return None
        return first + shift, last + shift


def hunks(patch):
    """The old and the new lines of each."""
    numbers = [[int(n or 1) for n in found] for found in _HUNK.findall(patch)]
    return [(range(a, a + b), range(c, c + d)) for a, b, c, d in numbers]


class Pull:
    """Its comments and reviews are kept as the API gives them."""

    def __init__(self, repository, files, *, fork, branch, title, body):
        self._repository = repository
        self.number = len(repository.pulls) + 1
        self.url = f"{repository.url}/{NAME}/pull/{self.number}"
        self.source, self.author = (FORK, STRANGER) if fork else (NAME, AUTHOR)
        self.branch, self.title, self.body = branch or f"topic-{self.number}", title, body
        self.state, self.head = "open", repository.main
        self.comments, self.review_comments, self.reviews = [], [], []
        repository.pulls[self.number] = self
        self.push(files)

    def push(self, files, *, force=False):
        self.head = self._repository.commit(files, on=self.head, rebased=force)
        self.base = self._repository.main  # its tip at the last push, which is not the merge base
        self._repository.publish(self)
        for comment in self.review_comments:
            self._move(comment)
        return self.head

    def read(self, path):
        show = ["git", "show", f"{self.head}:{path}"]
        return subprocess.run(show, cwd=self._repository.bare, capture_output=True).stdout.decode()

    def comment(self, body, *, by=MEMBER):
        """In the conversation, on no line."""
        self.comments.append(self._written(body, by, "issuecomment-"))
        return self.comments[-1]

    def review(self, body, comments=(), *, by=MEMBER, commit=None, state="COMMENTED"):
        commit = commit or self.head
        review = self._written(body, by, "pullrequestreview-")
        review |= {"state": state, "commit_id": commit, "submitted_at": review.pop("created_at")}
        self.reviews.append(review)
        for given in comments:
            comment = self._written(given["body"], by, "discussion_r")
            comment |= {"pull_request_review_id": review["id"], "path": given["path"]}
            comment |= {"commit_id": commit, "original_commit_id": commit}
            comment |= {"side": given.get("side", "RIGHT"), "start_side": given.get("start_side")}
            for name in ("line", "start_line"):
                comment[name] = comment[f"original_{name}"] = given.get(name)
            self._move(comment)
            self.review_comments.append(comment)
        return review

    def reply(self, comment, body, *, by=MEMBER):
        """GitHub gives each reply an empty review of its own, and has no replies to replies."""
        reply = comment | self._written(body, by, "discussion_r")
        reply["in_reply_to_id"] = comment.get("in_reply_to_id", comment["id"])
        reply["pull_request_review_id"] = self.review("", by=by)["id"]
        self.review_comments.append(reply)
        return reply

    def edit(self, comment, body):
        comment |= {"body": body, "updated_at": self._repository.stamp()["updated_at"]}
        return comment

    def apply_suggestion(self, comment):
        """The button "Commit suggestion": the block takes the place of the comment's lines."""
        assert comment["line"], "an outdated suggestion cannot be applied"
        block = re.search(r"(?ms)^(`{3,})suggestion\n(.*?)^\1`*$", comment["body"])
        assert block, f"no suggestion in {comment['body']}"
        lines = self.read(comment["path"]).splitlines(keepends=True)
        lines[(comment["start_line"] or comment["line"]) - 1 : comment["line"]] = [block[2]]
        return self.push({comment["path"]: "".join(lines)})

    def _written(self, body, by, anchor):
        stamp = self._repository.stamp()
        who = {"user": by.as_json(), "author_association": by.association}
        return stamp | who | {"body": body, "html_url": f"{self.url}#{anchor}{stamp['id']}"}

    def _move(self, comment):
        """A comment follows its lines until they change. Then it is outdated, and has none."""
        if comment["line"] and comment["side"] == "RIGHT" and comment["commit_id"] != self.head:
            lines = (comment["start_line"] or comment["line"], comment["line"])
            moved = self._repository.follow(comment["path"], lines, comment["commit_id"], self.head)
            first, comment["line"] = moved or (None, None)
            comment["start_line"] = comment["start_line"] and first
            comment["commit_id"] = self.head if moved else comment["commit_id"]

    def as_json(self):
        def end(name, owner, ref, sha):
            where = repository_json(self._repository.url, name, owner)
            label = f"{owner.login}:{ref}"
            return {"label": label, "ref": ref, "sha": sha, "repo": where, "user": owner.as_json()}

        source_owner = STRANGER if self.source == FORK else OWNER
        return {
            "id": 2**31 + self.number,
            "number": self.number,
            "state": self.state,
            "title": self.title,
            "body": self.body,
            "html_url": self.url,
            "user": self.author.as_json(),
            "author_association": self.author.association,
            "base": end(NAME, OWNER, "main", self.base),
            "head": end(self.source, source_owner, self.branch, self.head),
            "comments": len(self.comments),
            "review_comments": len(self.review_comments),
        }

    def check_out(self, folder, token, *, event, keep_credentials):
        """What actions/checkout leaves: one commit, detached. Gives the event's variables."""
        ref = f"refs/pull/{self.number}/merge" if event == "pull_request" else "refs/heads/main"
        url = self._repository.url
        basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        key, header = f"http.{url}/.extraheader", f"AUTHORIZATION: basic {basic}"
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-q", "--template=")
        git(folder, "remote", "add", "origin", f"{url}/{NAME}")
        git(folder, "-c", f"{key}={header}", "fetch", "-q", "--no-tags", "--depth=1", "origin", ref)
        git(folder, "checkout", "-q", "--detach", "FETCH_HEAD")
        if keep_credentials:
            git(folder, "config", key, header)
        payload = {"repository": repository_json(url, NAME, OWNER), "sender": ACTIONS.as_json()}
        if event == "issue_comment":
            payload["issue"] = {"number": self.number, "pull_request": {"html_url": self.url}}
        else:
            payload["pull_request"] = self.as_json()
        file = self._repository.folder / f"event-{self._repository.stamp()['id']}.json"
        file.write_text(json.dumps(payload))
        return {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(file),
            "GITHUB_REF": ref if "review" not in event else f"refs/pull/{self.number}/merge",
            "GITHUB_SHA": git(folder, "rev-parse", "HEAD"),
            "GITHUB_WORKSPACE": str(folder),
        }


def repository_json(url, name, owner):
    return {
        "id": ID + (name == FORK),
        "name": name.partition("/")[2],
        "full_name": name,
        "owner": owner.as_json(),
        "fork": name == FORK,
        "default_branch": "main",
        "html_url": f"{url}/{name}",
        "clone_url": f"{url}/{name}.git",
    }
