"""The doctor's findings about hosts. Apart from the rest, which every server loads as it starts."""

from collections.abc import Iterator, Sequence

from askllm.core.json_fields import Json, as_json
from askllm.features.doctor.hosts import HostReport
from askllm.features.doctor.wording import section
from askllm.hosts.wording import RESTART


def hosts_fields(hosts: Sequence[HostReport]) -> Json:
    return {"hosts": [as_json(host) | {"registered": host.registered} for host in hosts]}


def hosts_text(hosts: Sequence[HostReport]) -> str:
    return section("Hosts", (line for host in hosts for line in _lines(host)))


def _lines(host: HostReport) -> Iterator[str]:
    if not host.installed:
        yield f"- {host.name}: not installed" + ", but its settings remain" * host.leftover_config
        return
    version = f" ({host.version})" if host.version else ""
    yield f"- {host.name}: installed{version}, {_registration(host)}"
    if host.error:
        yield f"    {host.error}"
    if host.manual:
        yield from (f"    {line}" for line in host.manual.splitlines())
    elif host.own_server:
        yield f"    after a change, {RESTART[host.restart]}"
    else:
        yield f"    → askllm setup --host {host.id}"


def _registration(host: HostReport) -> str:
    if host.registered is None:
        return "registration unreadable"
    if not host.registered:
        return "entry disabled or without a command" if host.present else "not registered"
    how = f"registered by the {host.via}" if host.via else "registered"
    return how if host.own_server else f"{how}, but not to this installation"
