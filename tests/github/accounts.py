"""Who may call, and with which token."""

from typing import NamedTuple


class Account(NamedTuple):
    id: int
    login: str
    association: str  # with the repository
    permission: str = "read"

    @property
    def is_bot(self):
        return self.login.endswith("[bot]")

    def as_json(self):
        return {"id": self.id, "login": self.login, "type": "Bot" if self.is_bot else "User"}


class Token(NamedTuple):
    account: Account
    writes: bool


OWNER = Account(1, "the-owner", "OWNER", "admin")
MEMBER = Account(2, "a-member", "MEMBER", "write")
COLLABORATOR = Account(3, "a-collaborator", "COLLABORATOR", "write")
AUTHOR = Account(4, "a-contributor", "CONTRIBUTOR")
STRANGER = Account(5, "a-stranger", "NONE")
OTHER_BOT = Account(6, "another-app[bot]", "NONE", "write")
ACTIONS = Account(41898282, "github-actions[bot]", "NONE", "write")
EVERYONE = (OWNER, MEMBER, COLLABORATOR, AUTHOR, STRANGER, OTHER_BOT, ACTIONS)
