"""Which pull request is meant, on which server, and which token is that server's."""

import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from askllm.code_hosts.remotes import Remote, host_in
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.settings import CODE_HOST_TOKENS, Settings, Variable
from askllm.system.process import Command, capture
from askllm.system.search_path import SearchPath

API_URL = Variable("GITHUB_API_URL", "GitHub's REST API. Default: that of the remote's server.")
HOST = Variable("GH_HOST", "The GitHub server that `GH_ENTERPRISE_TOKEN` is for.", "github.com")
TOKENS = (
    Variable("GH_TOKEN", "The token for `--pr`. Without any, askllm asks `gh auth token`."),
    Variable("GITHUB_TOKEN", "The token for `--pr`, if `GH_TOKEN` is unset."),
)
ENTERPRISE_TOKEN = Variable(
    "GH_ENTERPRISE_TOKEN", "The token for the server in `GITHUB_API_URL` or `GH_HOST`."
)

_NUMBER = r"([1-9][0-9]{0,9})"
_REPOSITORY = r"(?!\.+/)[\w.-]+/(?!\.+(?:/|$))[\w.-]+"
_URL = re.compile(rf"(https?://[^/?#\s]+)/({_REPOSITORY})/pulls?/{_NUMBER}(?:[/?#].*)?", re.ASCII)
_LOOPBACK = re.compile(r"(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?")
# Also the names that people give it in ~/.ssh/config, such as `github.com-work`.
_GITHUB_COM = re.compile(r"(?:www\.|ssh\.)?github\.com(?:[-_][\w-]+)?|[\w-]*github[\w-]*")
_GH_SECONDS = 30  # it may have to unlock a keyring


@frozen(kw_only=True)
class Address:
    api: str
    host: str  # of its pages and its git
    repository: str  # owner/name
    number: int
    head: str | None = None  # the commit that a workflow was started for
    is_from_fork: bool = False  # so the workflow's token cannot write


def address_of(named: str, remotes: Sequence[Remote], settings: Settings) -> Address | None:
    remotes = [evolve(remote, host=_canonical(remote.host)) for remote in remotes]
    if named.lower() == "auto":
        return _of_event(settings)
    if found := re.fullmatch(f"#?{_NUMBER}", named):
        return _of_number(int(found[1]), remotes, settings)
    if not (found := _URL.fullmatch(named)):
        return None
    host, (_, own_host) = _canonical(host_in(found[1])), _server(settings)
    # The caller may be a model, which must not be able to aim a request at any address.
    others = () if settings.given(API_URL) else (remote.host for remote in remotes)
    if host not in (own_host, *others):
        raise InvalidInputError(
            f"The pull request is on {host[:100]}, but askllm is set up for {own_host}.",
            f"Run it in a clone from that server, or set {API_URL.name} to that server's API.",
        )
    return _on(host, found[2], int(found[3]), settings)


async def token_for(address: Address, settings: Settings) -> str:
    """Or "". The variables are for one server, and `gh` knows which of its logins is for which."""
    for variable in _variables_for(address.host, settings):
        if token := settings.given(variable):
            if not re.fullmatch(r"[!-~]+", token):
                raise InvalidInputError(f"{variable.name} is no token.", "Set it to one, alone.")
            return token
    # `gh` would hand out a variable's token for any server.
    env = {name: text for name, text in settings.environ.items() if name not in CODE_HOST_TOKENS}
    with contextlib.suppress(AskError):
        if program := await SearchPath(settings).find("gh"):
            argv = program, "auth", "token", f"--hostname={address.host}"
            output = await capture(Command(argv, env), _GH_SECONDS)
            if not output.status and re.fullmatch(r"[!-~]+", token := output.stdout.strip()):
                return token
    return ""


def _variables_for(host: str, settings: Settings) -> Sequence[Variable]:
    """As `gh` reads them, but for no server that the user has not named."""
    if host == HOST.default:
        return TOKENS
    if host != _server(settings)[1]:
        return ()
    if host.endswith(".ghe.com"):
        return TOKENS
    return (ENTERPRISE_TOKEN, *TOKENS) if settings.given(API_URL) else (ENTERPRISE_TOKEN,)


def _canonical(host: str) -> str:
    return HOST.default if _GITHUB_COM.fullmatch(host) else host


def _server(settings: Settings) -> tuple[str, str]:
    """The API and the host that the user has set up."""
    if not (api := settings.given(API_URL).rstrip("/")):
        host = settings.text(HOST).lower()
        return _api_of(host), host
    if not re.fullmatch(r"https?://[^/@?#\s]+[^?#\s]*", api):
        raise InvalidInputError(
            f"{API_URL.name} is no plain URL.", "Write it as https://HOST/api/v3."
        )
    pages = settings.environ.get("GITHUB_SERVER_URL", "").strip()
    host = host_in(pages or api)
    return api, host if pages or api.endswith("/api/v3") else host.removeprefix("api.")


def _api_of(host: str) -> str:
    if host == HOST.default or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"{'http' if _LOOPBACK.fullmatch(host) else 'https'}://{host}/api/v3"


def _on(host: str, repository: str, number: int, settings: Settings) -> Address:
    api, own_host = _server(settings)
    api = api if host == own_host else _api_of(host)
    return Address(api=api, host=host, repository=repository, number=number)


def _of_number(number: int, remotes: Sequence[Remote], settings: Settings) -> Address:
    own_host = _server(settings)[1]
    ranked = sorted(remotes, key=lambda remote: (remote.host != own_host, not remote.host))
    for remote in ranked:
        name = "/".join(remote.path.split("/")[-2:])
        host = own_host if settings.given(API_URL) else remote.host
        if host and re.fullmatch(_REPOSITORY, name, re.ASCII):
            return _on(host, name, number, settings)
    raise InvalidInputError(
        f"No remote of this repository says where pull request {number} is.", "Give its URL."
    )


def _of_event(settings: Settings) -> Address:
    environ = settings.environ
    kind, remedy = environ.get("GITHUB_EVENT_NAME", ""), "Give the pull request's number."
    if not (path := environ.get("GITHUB_EVENT_PATH")):
        raise InvalidInputError("`--pr auto` works only in GitHub Actions.", remedy)
    try:
        event = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        cause = f"The event in GITHUB_EVENT_PATH cannot be read: {error}"
        raise InvalidInputError(cause, remedy) from error
    # To GitHub a pull request is an issue too.
    holder = "issue" if _at(event, "issue", "pull_request") is not None else "pull_request"
    number = _at(event, holder, "number")
    name = environ.get("GITHUB_REPOSITORY") or str(_at(event, "repository", "full_name"))
    if type(number) is not int or not re.fullmatch(_REPOSITORY, name, re.ASCII):
        raise InvalidInputError(
            f"This workflow's event ({kind[:80] or 'unnamed'}) is not about a pull request.",
            "Run it on `pull_request`, or give the pull request's number.",
        )
    # A run that is repeated after a push still stands for its own commit.
    head = _at(event, "pull_request", "head", "sha")
    is_push = kind in ("pull_request", "pull_request_target") and isinstance(head, str)
    origin = _at(event, "pull_request", "head", "repo", "full_name")
    is_foreign = (
        str(origin).lower() != name.lower() or environ.get("GITHUB_ACTOR") == "dependabot[bot]"
    )
    return evolve(
        _on(_server(settings)[1], name, number, settings),
        head=head if is_push else None,
        is_from_fork=is_foreign and holder == "pull_request" and kind != "pull_request_target",
    )


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
