"""`askllm broker`, with `status` and `stop`"""

import os
from typing import TYPE_CHECKING

from cyclopts import App

from askllm.core.settings import Settings
from askllm.frontends.cli.output import print_json

if TYPE_CHECKING:
    from askllm.providers.codex.broker.messages import Status

command = App(help="Keep Codex running between calls, for all of your askllm processes.")

_NONE = "No broker is running."
_NOT_RUNNING = 3  # as init scripts have it


@command.default
def run() -> int:
    """Run the broker until it is idle or stopped."""
    import trio

    from askllm.frontends.broker.server import serve
    from askllm.system import log
    from askllm.system.tasks import run_until_signalled

    settings = _settings()
    log.configure(settings)
    status = trio.run(run_until_signalled, lambda: serve(settings))
    return max(status, 0)  # a signal is an ordinary way to end it


@command.command
def status(*, json: bool = False) -> int:
    """Show the brokers that run. Exits with 3 if there is none.

    Parameters
    ----------
    json
        Print a JSON list.
    """
    import msgspec

    brokers = _tell_all(stop=False)
    if json:
        print_json([msgspec.structs.asdict(broker) for broker in brokers])
    else:
        print("\n".join(map(_described, brokers)) or _NONE)
    return 0 if brokers else _NOT_RUNNING


@command.command
def stop() -> int:
    """Stop every broker. A turn that is running is interrupted."""
    stopped = [f"Stopped the broker, process {broker.pid}." for broker in _tell_all(stop=True)]
    print("\n".join(stopped) or _NONE)
    return 0


def _tell_all(*, stop: bool) -> list["Status"]:
    import trio

    from askllm.frontends.broker.control import tell_all
    from askllm.providers.codex.broker.messages import AskStatus, Stop

    return trio.run(tell_all, _settings(), Stop() if stop else AskStatus())


def _settings() -> Settings:
    """Without config.toml: each caller applies that, and sends its model and effort along."""
    return Settings(dict(os.environ))


def _described(broker: "Status") -> str:
    return (
        f"Process {broker.pid}: askllm {broker.version}, {broker.credentials}, "
        f"up {broker.uptime_seconds} s. Calls: {broker.calls} in all, "
        f"{broker.running} running, {broker.waiting} waiting."
    )
