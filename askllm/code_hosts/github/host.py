"""One pull request on GitHub."""

import base64
import contextlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta, Struct

from askllm.code_hosts.base import Comment, Draft, Pull, Source
from askllm.code_hosts.github.address import Address, address_of, token_for
from askllm.code_hosts.github.api import Api, NotFoundError
from askllm.code_hosts.remotes import Remote, host_in
from askllm.core import markdown
from askllm.core.errors import AskError, AuthError, InvalidInputError
from askllm.core.settings import Settings
from askllm.core.text import without_secrets

_ACTIONS = "github-actions[bot]"
_TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR")
_MOST_LOOKED_UP = 20  # accounts, so that strangers cannot use up the rate limit


class _Repository(Struct):
    full_name: str
    clone_url: str


class _End(Struct):
    sha: Annotated[str, Meta(pattern="^[0-9a-f]{40,64}$")]
    ref: str
    repo: _Repository | None = None  # a fork can be deleted


class _Pull(Struct):
    id: int
    html_url: str
    title: str
    base: _End
    head: _End
    body: str | None = None


class _User(Struct):
    login: str
    type: str = ""


class _Comment(Struct):
    id: int
    html_url: str
    user: _User | None = None  # an account can be deleted
    body: str | None = None
    author_association: str = ""
    in_reply_to_id: int | None = None


class _File(Struct):
    filename: str
    patch: str = ""  # none for a binary or very large one


class _Permission(Struct):
    permission: str


class _Viewer(Struct):
    data: dict[str, _User]


class GitHub:
    most_inline = 30  # more in one review trips the limit on abuse
    most_bytes = 65_000  # it takes 65,536 characters

    def __init__(
        self, address: Address, token: str, remotes: Sequence[Remote], settings: Settings
    ) -> None:
        self._address = address
        self._remotes = remotes
        self._api = Api(address.api, token, settings.environ)
        self._repository = f"/repos/{address.repository}"
        self._login: str | None = None  # "" for the token of an app, such as Actions
        self._app: str | None = None
        self._writers: dict[str, bool] = {}

    async def pull(self) -> Pull:
        address = self._address
        try:
            found = await self._api.get(self._path("pulls"), _Pull)
        except NotFoundError as error:
            raise InvalidInputError(
                f"{address.host} shows no pull request {address.number} in {address.repository}.",
                f"Check the number, or give its URL. If the repository is private: {error.remedy}",
            ) from error
        head = address.head or found.head.sha
        return Pull(
            key=f"{found.id}/{address.number}",
            number=address.number,
            url=found.html_url,
            title=found.title,
            text=found.body or "",
            base=found.base.sha,
            base_name=found.base.ref,
            head=head,
            head_name=found.head.ref,
            sources=self._sources(found, head),
            read_only=address.is_from_fork,
        )

    async def latest_head(self) -> str:
        return (await self._api.get(self._path("pulls"), _Pull)).head.sha

    async def patches(self) -> Mapping[str, str]:
        files = await self._api.pages(self._path("pulls", "/files"), list[_File])
        return {file.filename: file.patch for file in files}

    async def comments(self) -> list[Comment]:
        found = [
            (one, kind == "pulls")
            for kind in ("issues", "pulls")
            for one in await self._api.pages(self._path(kind, "/comments"), list[_Comment])
        ]
        login = await self._own_login([one for one, _ in found])
        return [
            Comment(
                id=one.id,
                body=(one.body or "").replace("\r\n", "\n"),
                url=one.html_url,
                author=one.user.login,
                is_own=one.user.login == login,
                is_inline=is_inline,
                reply_to=one.in_reply_to_id,
                role="BOT" if one.user.type == "Bot" else one.author_association,
            )
            for one, is_inline in sorted(found, key=lambda pair: pair[0].id)
            if one.user
        ]

    async def may_dismiss(self, comment: Comment) -> bool:
        """A bot may only be repeating what a stranger wrote."""
        if comment.role in (*_TRUSTED, "BOT"):
            return comment.role != "BOT"
        # To the token of Actions, a member whose membership is private looks like a stranger.
        if (name := comment.author) not in self._writers and len(self._writers) < _MOST_LOOKED_UP:
            self._writers[name] = False
            with contextlib.suppress(AuthError, NotFoundError):
                path = f"{self._repository}/collaborators/{quote(name, safe='')}/permission"
                found = await self._api.get(path, _Permission)
                self._writers[name] = found.permission in ("admin", "write")
        return self._writers.get(name, False)

    def suggestion(self, fix: str) -> str:
        return markdown.verbatim(fix, "suggestion")

    async def post_review(self, head: str, body: str, drafts: Sequence[Draft]) -> None:
        review = {"commit_id": head, "body": body, "event": "COMMENT"}
        comments = {"comments": [_inline(draft) for draft in drafts]}
        await self._write("POST", self._path("pulls", "/reviews"), review | comments)

    async def post_summary(self, body: str, replacing: Comment | None) -> None:
        if replacing:
            path = f"{self._repository}/issues/comments/{replacing.id}"
            await self._write("PATCH", path, {"body": body})
        else:
            await self._write("POST", self._path("issues", "/comments"), {"body": body})

    def scrubbed(self, text: str) -> str:
        return without_secrets(text, (self._api.token, self._basic) if self._api.token else ())

    async def aclose(self) -> None:
        await self._api.aclose()

    @property
    def _basic(self) -> str:
        return base64.b64encode(f"x-access-token:{self._api.token}".encode()).decode()

    def _path(self, kind: str, rest: str = "") -> str:
        return f"{self._repository}/{kind}/{self._address.number}{rest}"

    async def _write(self, method: str, path: str, body: Any) -> None:
        if not self._api.token:
            raise AuthError(f"There is no token for {self._address.host}", self._api.sign_in)
        try:
            await self._api.send(method, path, body)
        except NotFoundError as error:  # which is also how it refuses a token
            raise AuthError(error.cause, error.remedy) from error

    async def _own_login(self, comments: Sequence[_Comment]) -> str | None:
        if not self._api.token:
            return None
        if self._login is None:
            try:
                self._login = (await self._api.get("/user", _User)).login
            except (AuthError, NotFoundError):
                self._login = ""
        # Only GraphQL tells an app its name, which matters once another app seems to be askllm.
        marked = (one.user for one in comments if (one.body or "").startswith("<!-- askllm "))
        bots = {user.login for user in marked if user and user.type == "Bot"}
        if not (self._login or self._app) and bots - {_ACTIONS}:
            self._app = _ACTIONS
            with contextlib.suppress(AskError, KeyError):
                viewer = (await self._api.query("{viewer{login}}", _Viewer)).data["viewer"]
                self._app = f"{viewer.login.removesuffix('[bot]')}[bot]"
        return self._login or self._app or _ACTIONS

    def _sources(self, found: _Pull, head: str) -> tuple[Source, ...]:
        """The user's own remote first, which has their keys. Never a fork: the base has it all."""
        address, base = self._address, found.base.repo
        names = {address.repository.lower(), *([base.full_name.lower()] if base else [])}
        tip = f"refs/pull/{address.number}/head" if head == found.head.sha else head
        refs, by_id = (tip, found.base.sha), (head, found.base.sha)
        matching = [
            remote
            for remote in sorted(self._remotes, key=lambda one: one.host != address.host)
            if "/".join(remote.path.lower().split("/")[-2:]) in names
        ]
        sources = [Source(remote=remote.name, refs=refs) for remote in matching[:1]]
        # Without this, the URL of another project's pull request would fetch it into this one.
        ends = (*names, *([found.head.repo.full_name.lower()] if found.head.repo else []))
        projects = {name.rpartition("/")[2] for name in ends}
        is_kin = any(one.path.lower().rpartition("/")[2] in projects for one in self._remotes)
        url = base.clone_url if base else ""
        is_ours = host_in(url) in (address.host, host_in(address.api))
        is_safe = url.startswith(("https://", address.api.partition("/")[0] + "//"))
        if is_kin and is_ours and is_safe:
            sources.append(Source(remote=url, refs=refs, settings=self._signed_in(url)))
        # The ref may have moved since the API answered, or not have caught up with it.
        again = (Source(remote=one.remote, refs=by_id, settings=one.settings) for one in sources)
        return tuple(dict.fromkeys((*sources, *again)))

    def _signed_in(self, url: str) -> tuple[tuple[str, str], ...]:
        if not self._api.token:
            return ()
        return (
            (f"http.{url}.extraHeader", ""),  # drops the one that actions/checkout may have left
            (f"http.{url}.extraHeader", f"Authorization: Basic {self._basic}"),
            (f"http.{url}.followRedirects", "false"),  # git would send the header there too
        )


async def open_github(named: str, remotes: Sequence[Remote], settings: Settings) -> GitHub | None:
    address = address_of(named, remotes, settings)
    return (
        GitHub(address, await token_for(address, settings), remotes, settings) if address else None
    )


def _inline(draft: Draft) -> dict[str, Any]:
    side = "LEFT" if draft.removed else "RIGHT"
    fields = {"path": draft.path, "body": draft.body, "line": draft.end_line, "side": side}
    start = {"start_line": draft.line, "start_side": side}
    return fields | start if draft.line < draft.end_line else fields
