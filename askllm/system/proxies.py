"""Which proxy carries a request, with the variables read as curl reads them.

httpx's own reading fails every request over one entry that it cannot use, even in a variable that
does not apply, takes no range of addresses in NO_PROXY, and sends loopback to the proxy too.
"""

import ipaddress
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from askllm.core.errors import InvalidInputError

_THIS_MACHINE = "localhost,127.0.0.0/8,::1,0.0.0.0,::"
# httpx speaks SOCKS 5 alone. Desktops write `socks://`, and ssh and Tor serve both versions.
_SCHEMES = {"": "http", "http": "http", "https": "https"} | dict.fromkeys(
    ("socks", "socks4", "socks4a", "socks5", "socks5h"), "socks5"
)


def proxies_in(environ: Mapping[str, str]) -> dict[str, str]:
    """As `urllib.request.getproxies`, which reads only this process's environment."""
    import urllib.request

    named = {
        name.lower().removesuffix("_proxy"): environ[name]
        for name in sorted(environ, key=lambda name: name.endswith("_proxy"))  # lower case wins
        if name.lower().endswith("_proxy") and (environ[name] or name.endswith("_proxy"))
    }
    reader = "getproxies_registry" if sys.platform == "win32" else "getproxies_macosx_sysconf"
    of_system: Callable[[], dict[str, str]] = getattr(urllib.request, reader, dict)
    return {scheme: proxy for scheme, proxy in named.items() if proxy} or of_system()


def proxy_for(url: str, settings: Mapping[str, str]) -> str | None:
    """The proxy's address, or None to go direct. `settings` is as `proxies_in` gives them."""
    address = urlsplit(url)
    name = address.scheme if settings.get(address.scheme, "").strip() else "all"
    proxy = settings.get(name, "").strip()
    exceptions = re.findall(r"[^,\s]+", f"{_THIS_MACHINE},{settings.get('no', '')}".lower())
    host = (address.hostname or "").rstrip(".")
    if not proxy or any(_covers(entry, host, address.port) for entry in exceptions):
        return None
    with suppress(KeyError, ValueError):
        given = urlsplit(proxy if "://" in proxy else f"//{proxy}")
        scheme = _SCHEMES[given.scheme]
        port = "" if given.port else ":443" if scheme == "https" else ":1080"
        if given.hostname and "@" not in given.path + given.query + given.fragment:
            return f"{scheme}://{given.netloc.removesuffix(':')}{port}"
    raise InvalidInputError(  # without its value, which may hold a password
        f"{name.upper()}_PROXY is not the address of a proxy",
        "Write it as http://host:port or socks5://host:port, with any password percent-encoded.",
    )


def _covers(entry: str, host: str, port: int | None) -> bool:
    if entry == "*":
        return True
    entry = entry.rpartition("://")[2].removesuffix("/")
    if port and (entry.count(":") == 1 or "]:" in entry):
        entry = entry.removesuffix(f":{port}")
    try:
        network = ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False)
        return ipaddress.ip_address(host) in network
    except ValueError:
        return f".{host}".endswith(f".{entry.lstrip('*').strip('.')}")
