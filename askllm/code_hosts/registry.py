"""Which host has the pull request that a caller names."""

from collections.abc import Sequence

from askllm.code_hosts.base import CodeHost
from askllm.code_hosts.github.host import open_github
from askllm.code_hosts.remotes import Remote
from askllm.core.errors import InvalidInputError
from askllm.core.settings import Settings

_HOSTS = (open_github,)  # each gives None for what is not its own


async def host_of(named: str, remotes: Sequence[Remote], settings: Settings) -> CodeHost:
    for open_host in _HOSTS:
        if host := await open_host(named, remotes, settings):
            return host
    raise InvalidInputError(  # without the value: a URL may hold a password
        "`pr` names no pull request.",
        "Give its number, a URL such as https://github.com/OWNER/NAME/pull/12, or auto.",
    )
