"""Which hosts are installed, and which of them have askllm."""

import os
from collections.abc import Sequence
from functools import partial

from attrs import evolve, frozen

from askllm.actors.directory import Directory
from askllm.context.policy import Policy
from askllm.context.secrets import redact
from askllm.core.errors import RefusedError
from askllm.features.doctor import probe
from askllm.features.doctor.result import ProviderReport
from askllm.features.seating import require_access
from askllm.hosts.installation import Installation, Presence, detect, locate
from askllm.hosts.planning import Wishes, plan_setup
from askllm.hosts.state import read_state, server_file
from askllm.hosts.table import HOSTS
from askllm.system.tasks import gather

# The diagnosis asks these for their version anyway.
_ALSO_PROVIDERS = {"claude": "claude", "codex": "codex", "agy": "antigravity", "gemini": "gemini"}


@frozen(kw_only=True)
class HostReport:
    id: str
    name: str
    installed: bool
    supported: bool
    leftover_config: bool
    registered: bool | None  # None if its files cannot be read
    restart: str
    binary: str | None
    version: str | None
    via: str | None = None  # the plugin or package, where it is no entry
    command: tuple[str, ...] | None = None
    present: bool | None = None  # an entry exists, but is disabled or has no command
    own_server: bool | None = None
    error: str | None = None
    manual: str | None = None


@frozen
class Survey:
    installation: Installation
    found: Sequence[Presence]
    barred: frozenset[str]  # the programs that the project forbids starting

    @classmethod
    async def take(cls, directory: Directory, policy: Policy) -> "Survey":
        runtime, examined = directory.runtime(), directory.names()
        installation = await Installation.find(runtime.settings.environ, runtime.path)
        look = partial(detect, seconds=probe.SECONDS)
        barred = _barred_programs(directory, policy)
        unasked = barred | {host for host, name in _ALSO_PROVIDERS.items() if name in examined}
        found = await gather(
            partial(locate if host.id in unasked else look, host, installation) for host in HOSTS
        )
        return cls(installation, found, barred)

    def reports(self, providers: Sequence[ProviderReport]) -> list[HostReport]:
        versions = {row.command: row.cli_version or "" for row in providers}
        found = (each.reporting(versions.get(each.host.id, "")) for each in self.found)
        # The provider's own line says why it gave no version.
        silent = self.barred | {row.command for row in providers if not row.cli_version}
        return [_report(each, self.installation, each.host.id in silent) for each in found]


def _barred_programs(directory: Directory, policy: Policy) -> frozenset[str]:
    barred = set()
    for spec in (provider.spec for provider in directory.providers):
        try:
            require_access(policy, spec)
        except RefusedError:
            barred.add(spec.program or "")
    return frozenset(barred)


def _report(presence: Presence, installation: Installation, is_silent: bool) -> HostReport:
    # A version that nobody has seen is no reason for a step by hand.
    host = presence.host
    planned = evolve(presence, version="unasked") if is_silent or presence.is_slow else presence
    plan = plan_setup(planned, installation, Wishes(bundles=False))
    report = HostReport(
        id=host.id,
        name=host.name,
        installed=bool(presence.binary),
        supported=presence.is_supported,
        leftover_config=not presence.binary and os.path.lexists(server_file(host, installation)),
        registered=False,
        restart=host.restart,
        binary=presence.binary,
        version=presence.version,
        error=plan.reason if plan.manual else None,
        manual=plan.manual,
    )
    try:
        state = read_state(host, installation)
    except RefusedError as refusal:
        return evolve(report, registered=None, error=refusal.cause)
    if (bundle := state.bundle) and bundle.state in ("ours", "earlier"):
        return evolve(report, registered=True, via=bundle.noun, own_server=bundle.state == "ours")
    entry = state.registration
    if not entry:
        return report
    if entry.is_disabled or not entry.argv:
        return evolve(report, present=True)
    command = tuple(redact(word).text for word in entry.argv)
    return evolve(report, registered=True, command=command, own_server=entry.kind == "ours")
