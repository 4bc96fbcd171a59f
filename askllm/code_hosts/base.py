"""What a review needs of a code host."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from attrs import field, frozen

from askllm.core.errors import InvalidInputError, UnavailableError


class UncertainError(UnavailableError):
    """A write may or may not have taken effect, so look before sending it again."""


class RejectedError(InvalidInputError):
    """The host will not take this content, and nothing was written."""


@frozen(kw_only=True)
class Source:
    """One way to fetch a pull request's commits."""

    remote: str  # a name or a URL
    refs: tuple[str, ...]
    settings: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # git's; may hold a token


@frozen(kw_only=True)
class Pull:
    key: str  # tells it from every other, on any host
    number: int
    url: str
    title: str
    text: str
    base: str  # the commit at the tip of the branch that it is to be merged into
    base_name: str
    head: str
    head_name: str
    sources: tuple[Source, ...]
    read_only: bool = False  # the host never lets this run post


@frozen(kw_only=True)
class Comment:
    id: int  # higher for a later one of its kind
    body: str
    url: str
    author: str
    is_own: bool  # by the account that askllm acts as, which others may act as too
    is_inline: bool
    reply_to: int | None = None  # the first comment of its thread
    role: str = ""  # its author's, in the host's words


@frozen(kw_only=True)
class Draft:
    """An inline comment."""

    path: str
    line: int
    end_line: int
    removed: bool  # so the numbers are the old file's
    body: str


class CodeHost(Protocol):
    """One pull request, at its host. Reads are retried; a write may raise `UncertainError`."""

    most_inline: int  # comments in one review
    most_bytes: int  # of one comment

    async def pull(self) -> Pull: ...

    async def latest_head(self) -> str: ...

    async def patches(self) -> Mapping[str, str]:
        """The hunks that the host shows, by each file's new path."""

    async def comments(self) -> list[Comment]:
        """Inline or not, the oldest of each kind first."""

    async def may_dismiss(self, comment: Comment) -> bool: ...

    def suggestion(self, fix: str) -> str:
        """Markdown that offers `fix` in place of the lines that a comment is on."""

    async def post_review(self, head: str, body: str, drafts: Sequence[Draft]) -> None:
        """All of them, or none."""

    async def post_summary(self, body: str, replacing: Comment | None) -> None: ...

    def scrubbed(self, text: str) -> str:
        """Without the token."""

    async def aclose(self) -> None: ...
