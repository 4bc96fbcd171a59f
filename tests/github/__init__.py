"""A loopback stand-in for GitHub: its REST API, and git over HTTP.

    with GitHub() as github:                 # or enterprise=True, or private=False
        github.commit({"a.py": "old"})       # on main
        pull = github.open({"a.py": "new"})  # or fork=True
        env = github.checkout(pull, folder)  # as actions/checkout; gives a runner's variables
        pull.push({"a.py": "newer"})         # or force=True; None deletes a file
        pull.reply(pull.review_comments[0], "text", by=MEMBER)
        github.fail("pulls/create-review", 502, after=True)

Each request and reply is checked against GitHub's published OpenAPI description, and leaving the
`with` block fails on any violation. What GitHub refuses although the description allows it, such
as a comment off the diff, is refused here too, and shows in `github.calls`.
"""

from tests.github.accounts import ACTIONS, AUTHOR, COLLABORATOR, MEMBER, OTHER_BOT, OWNER, STRANGER
from tests.github.server import GitHub

__all__ = [
    "ACTIONS",
    "AUTHOR",
    "COLLABORATOR",
    "MEMBER",
    "OTHER_BOT",
    "OWNER",
    "STRANGER",
    "GitHub",
]
