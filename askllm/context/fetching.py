"""Fetching commits into the user's repository. It gains objects, and no ref or file moves."""

import contextlib
from collections.abc import Sequence

import trio
from attrs import evolve

from askllm.context.git import GitError, Repository
from askllm.core.errors import TimedOutError
from askllm.core.settings import Settings

SECONDS = 600

_DEPTHS = (50, 1000)  # commits, before a shallow clone is given all of the history
_WHOLE = 2**31 - 1  # git's own number for that
_OPTIONS = (
    "--quiet",
    "--no-write-fetch-head",
    "--refmap=",  # or it would move the remote-tracking branches
    "--no-tags",
    "--no-prune",
    "--no-recurse-submodules",
    "--no-auto-gc",
)
_SETTINGS = (("protocol.version", "2"), ("fetch.writeCommitGraph", "false"))  # 2 fetches by id
_TRANSPORT = ("GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_", "GIT_ALLOW_PROTOCOL")


async def remote_urls(repository: Repository) -> list[tuple[str, str]]:
    """Names and URLs: as they are written, and as `insteadOf` rewrites them."""
    urls = []
    with contextlib.suppress(GitError):  # there is none
        for entry in await repository.paths("config", "--get-regexp", r"^remote\..*\.url$"):
            key, _, url = entry.partition("\n")
            urls.append((key.removeprefix("remote.").removesuffix(".url"), url))
    for name in dict(urls):
        urls.append((name, await repository.text("ls-remote", "--get-url", "--", name)))
    return urls


async def has_change(repository: Repository, base: str, head: str) -> bool:
    """Whether both are here, with enough of their history to know where they parted."""
    if not all(await repository.ids(f"{base}^{{commit}}", f"{head}^{{commit}}")):
        return False
    # A shallow clone passes its oldest commits off as first ones.
    ends = "rev-list", "--max-parents=0", "--max-count=1", f"{base}...{head}"
    return not (await _is_shallow(repository) and await repository.text(*ends))


async def fetch_change(
    repository: Repository,
    settings: Settings,
    ends: tuple[str, str],
    remote: str,
    refs: Sequence[str],
    git_settings: Sequence[tuple[str, str]],
) -> bool:
    """Whether `refs` brought both `ends`. `git_settings` reach git on no command line."""
    env = dict(repository.env)
    env |= {name: text for name, text in settings.environ.items() if name.startswith(_TRANSPORT)}
    given = env.get("GIT_CONFIG_COUNT", "")
    count = int(given) if given.isdecimal() else 0
    for key, value in (*_SETTINGS, *git_settings):
        env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
    git = evolve(repository, env=env | {"GIT_CONFIG_COUNT": str(count)})
    depths: list[tuple[str, ...]] = [()]
    if await _is_shallow(repository):
        # A depth also cuts history that is there already, so it is counted on top of that.
        had = int(await repository.text("rev-list", "--count", "--all"))
        depths = [(f"--depth={n}",) for n in (*(had + more for more in _DEPTHS), _WHOLE)]
    with trio.move_on_after(SECONDS):
        for depth in depths:
            await git.text("fetch", *_OPTIONS, *depth, "--", remote, *refs)
            if not all(await repository.ids(*ends)):
                return False
            if await has_change(repository, *ends):
                break
        return True
    raise TimedOutError(
        f"Fetching the pull request took over {SECONDS} s.", "Fetch its commits yourself first."
    )


async def _is_shallow(repository: Repository) -> bool:
    return await repository.text("rev-parse", "--is-shallow-repository") == "true"
