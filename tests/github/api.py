"""What each operation does, by its name in GitHub's description."""

from tests.github.accounts import EVERYONE, OWNER
from tests.github.repository import NAME, git, hunks, repository_json

LONGEST_BODY = 65536
MOST_COMMENTS = 30  # in one review; more trip the secondary rate limit
NOT_FOR_APPS = "Resource not accessible by integration"
SECONDARY_LIMIT = "You have exceeded a secondary rate limit."


class RefusedError(Exception):
    def __init__(self, status, message, errors=None):
        self.status = status
        self.body = {"message": message, "status": str(status)}
        self.body |= {"errors": errors} if errors else {}


class Api:
    """One call. A method is named as its operation, and gives a status and a body."""

    def __init__(self, repository, account, parameters, body):
        self.repository, self.account = repository, account
        self.parameters, self.body = parameters, body

    def run(self, name):
        if "repo" in self.parameters:
            asked = f"{self.parameters['owner']}/{self.parameters['repo']}"
            _found(asked.lower() == NAME)
        return getattr(self, name.replace("/", "_").replace("-", "_"))()

    @property
    def pull(self):
        number = self.parameters.get("pull_number") or self.parameters["issue_number"]
        return _found(self.repository.pulls.get(int(number)))

    def _comment(self, kind):
        wanted = int(self.parameters["comment_id"])
        pulls = self.repository.pulls.values()
        every = ((p, c) for p in pulls for c in getattr(p, kind) if c["id"] == wanted)
        return _found(next(every, None))

    def _edit(self, kind):
        pull, comment = self._comment(kind)
        if comment["user"]["id"] != self.account.id and self.account.permission == "read":
            raise RefusedError(403, "Must have admin rights to Repository.")
        return 200, pull.edit(comment, self._text())

    def _text(self):
        if fault := _text_fault(self.body["body"]):
            error = {"code": "unprocessable", "field": "data", "message": fault}
            raise RefusedError(422, "Validation Failed", [error])
        return self.body["body"]

    def users_get_authenticated(self):
        if self.account.is_bot:
            raise RefusedError(403, NOT_FOR_APPS)
        return 200, self.account.as_json()

    def repos_get(self):
        return 200, repository_json(self.repository.url, NAME, OWNER)

    def repos_get_collaborator_permission_level(self):
        who = _found(next((a for a in EVERYONE if a.login == self.parameters["username"]), None))
        return 200, {"permission": who.permission, "user": who.as_json()}

    def repos_compare_commits_with_basehead(self):
        base, _, head = self.parameters["basehead"].partition("...")
        try:
            common = git(self.repository.bare, "merge-base", base, head)
        except AssertionError:
            raise RefusedError(404, "Not Found") from None
        counts = git(
            self.repository.bare, "rev-list", "--left-right", "--count", f"{base}...{head}"
        )
        behind, ahead = map(int, counts.split())
        status = [["identical", "ahead"], ["behind", "diverged"]][behind > 0][ahead > 0]
        return 200, {
            "base_commit": {"sha": git(self.repository.bare, "rev-parse", base)},
            "merge_base_commit": {"sha": common},
            "status": status,
            "ahead_by": ahead,
            "behind_by": behind,
            "total_commits": ahead,
            "files": self.repository.files(base, head),
        }

    def pulls_get(self):
        return 200, self.pull.as_json()

    def pulls_list_files(self):
        return 200, self.repository.files(self.pull.base, self.pull.head)

    def pulls_list_reviews(self):
        return 200, self.pull.reviews

    def pulls_list_review_comments(self):
        pending = {review["id"] for review in self.pull.reviews if review["state"] == "PENDING"}
        shown = [c for c in self.pull.review_comments if c["pull_request_review_id"] not in pending]
        return 200, shown[::-1] if self.parameters.get("direction") == "desc" else shown

    def pulls_create_review(self):
        """All or nothing. Without `event` it is a draft, which nobody else sees."""
        pull, comments = self.pull, self.body.get("comments", [])
        text, commit = self.body.get("body", ""), self.body.get("commit_id", pull.head)
        if len(comments) > MOST_COMMENTS:
            raise RefusedError(403, SECONDARY_LIMIT)
        try:
            files = {file["filename"]: file for file in self.repository.files(pull.base, commit)}
        except AssertionError:
            raise RefusedError(
                422, "Unprocessable Entity", ["The commit_id is not valid"]
            ) from None
        faults = [_text_fault(text)] if text or not comments else []
        faults += [_text_fault(c["body"]) or _place_fault(c, files) for c in comments]
        if any(faults):
            raise RefusedError(422, "Unprocessable Entity", [fault for fault in faults if fault])
        states = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", None: "PENDING"}
        state = states.get(self.body.get("event"), "CHANGES_REQUESTED")
        return 200, pull.review(text, comments, by=self.account, commit=commit, state=state)

    def pulls_create_reply_for_review_comment(self):
        pull, comment = self._comment("review_comments")
        return 201, pull.reply(comment, self._text(), by=self.account)

    def pulls_update_review_comment(self):
        return self._edit("review_comments")

    def issues_list_comments(self):
        return 200, self.pull.comments

    def issues_get_comment(self):
        return 200, self._comment("comments")[1]

    def issues_create_comment(self):
        return 201, self.pull.comment(self._text(), by=self.account)

    def issues_update_comment(self):
        return self._edit("comments")

    def issues_delete_comment(self):
        pull, comment = self._comment("comments")
        pull.comments.remove(comment)
        return 204, None


def _found(thing):
    if not thing:
        raise RefusedError(404, "Not Found")
    return thing


def _text_fault(text):
    if len(text) > LONGEST_BODY:
        return f"Body is too long (maximum is {LONGEST_BODY} characters)"
    return None if text.strip() else "Body cannot be blank"


def _place_fault(comment, files):
    if comment["path"] not in files:
        return "Path could not be resolved"
    if {comment.get("side", "RIGHT"), comment.get("start_side", "RIGHT")} - {"LEFT", "RIGHT"}:
        return "Side is not valid"
    side = comment.get("side", "RIGHT") == "RIGHT"
    ranges = [hunk[side] for hunk in hunks(files[comment["path"]].get("patch", ""))]
    lines = next((lines for lines in ranges if comment.get("line") in lines), None)
    if not lines:
        return "Pull request review thread line must be part of the diff"
    if "start_line" not in comment:
        return None
    if comment["start_line"] >= comment["line"]:
        return "Pull request review thread start line must precede the end line."
    if comment["start_line"] not in lines:
        return "Pull request review thread start line must be part of the same hunk as the line."
    return None
