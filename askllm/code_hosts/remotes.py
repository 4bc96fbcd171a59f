"""What git's remotes say of where a repository is hosted."""

import re
from collections.abc import Iterable

from attrs import frozen

_URL = re.compile(r"([a-z+]+)://(?:[^/]*@)?([^/]*)(/.*)", re.IGNORECASE)
_SCP = re.compile(r"(?:[^/]*@)?([^/:]{2,}):(.*)")  # one letter is a drive
_PREFERRED = ("upstream", "github", "origin")  # in a fork's clone, `upstream` has the pull requests


@frozen
class Remote:
    name: str
    host: str  # with its port, if it is reached over HTTP; "" for a folder
    path: str  # such as `owner/name`


def remotes_in(urls: Iterable[tuple[str, str]]) -> list[Remote]:
    """From names and URLs. The likeliest to have pull requests comes first."""
    remotes = dict.fromkeys(_remote(name, url) for name, url in urls)
    order = {name: place for place, name in enumerate(_PREFERRED)}
    return sorted(remotes, key=lambda remote: order.get(remote.name, len(order)))


def host_in(url: str) -> str:
    return _remote("", f"{url}/").host


def _remote(name: str, url: str) -> Remote:
    host, path = "", url.replace("\\", "/")
    if found := _URL.fullmatch(url):
        usual_port = {"https": ":443$", "http": ":80$"}.get(found[1].lower(), r":\d*$")
        host, path = re.sub(usual_port, "", found[2]), found[3]
    elif found := _SCP.fullmatch(url):
        host, path = found.groups()
    return Remote(name, host.lower(), path.strip("/").removesuffix(".git").strip("/"))
