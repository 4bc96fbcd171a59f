"""`askllm broker`, with `status` and `stop`"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cyclopts import App

from askllm.core.errors import AskError
from askllm.core.settings import Settings
from askllm.frontends.cli import output

if TYPE_CHECKING:
    from askllm.frontends.broker.control import Order, Status

command = App(help="Share warm providers and jobs between all of your windows and terminals.")

_NONE = "No broker is running."
_NOT_RUNNING = 3  # as init scripts have it


@command.default
def run() -> int:
    """Run the broker until it is idle or stopped."""
    from askllm.frontends.broker import control
    from askllm.system import broker, daemon

    settings = Settings(os.environ)
    if ours := control.claim(settings):
        idle = control.idle_seconds(settings)
        print(f"The broker runs as process {os.getpid()}, until idle for {idle:g} s.", flush=True)
        daemon.become(ours, broker.ARGUMENTS, broker.daemon_environment(os.environ))
    print("The broker is already running.")
    return 0


@command.command
def status(*, json: bool = False) -> int:
    """Show each broker's callers, jobs and processes. Exits with 3 if there is none.

    Parameters
    ----------
    json
        Print a JSON list.
    """
    from askllm.frontends.broker.control import memory_of, process_table

    brokers, errors = _tell_all("status")
    table = process_table() if brokers else ""
    brokers = [broker | memory_of(broker["pid"], table) for broker in brokers]
    if json:
        output.print_json(brokers)
    elif brokers or not errors:
        output.print_text("\n".join(line for one in brokers for line in _lines(one)) or _NONE)
    return _reported(errors) or (0 if brokers else _NOT_RUNNING)


@command.command
def stop() -> int:
    """Stop every broker, and pairing's daemon. Running jobs end with what has arrived."""
    brokers, errors = _tell_all("stop")
    if brokers or not errors:
        print("\n".join(f"Stopped the broker, process {one['pid']}." for one in brokers) or _NONE)
    return _reported(errors)


def _tell_all(order: "Order") -> tuple[list["Status"], list[AskError]]:
    from askllm.frontends.broker.control import tell_all

    replies = list(tell_all(os.environ, order))
    errors: list[AskError] = [one for one in replies if isinstance(one, AskError)]
    return [one for one in replies if isinstance(one, dict)], errors


def _reported(errors: list[AskError]) -> int:
    for error in errors:
        output.print_aside(str(error))
    return int(bool(errors))


def _lines(broker: "Status") -> Iterator[str]:
    facts = [f"askllm {broker['version']}", f"up {broker['uptime_seconds']} s"]
    facts += ["for pairing alone"] * broker.get("pairing_alone", False)
    facts += ["leaving once its work is done"] * broker.get("leaving", False)
    if broker["memory_bytes"]:
        facts.append(f"{_megabytes(broker['memory_bytes'])} in all")
    yield (
        f"Process {broker['pid']}: {', '.join(facts)}. Calls: {broker['calls']} in all, "
        f"{broker['running']} running, {broker['waiting']} waiting."
    )
    rows = [
        ("caller", one["pid"], one["name"] or one["role"], one["folder"] or "")
        for one in broker.get("callers", ())
    ]
    rows += [("pairing", folder, "", "") for folder in broker.get("paired", ())]
    for job in broker.get("jobs", ()):
        what = f"{job['kind']} of {', '.join(job['seats'])}, {job['seconds']} s"
        rows.append(("job", job["id"], what, job["project"]))
    rows += [
        ("process", one["pid"], one["name"], _megabytes(one["memory_bytes"]))
        for one in broker["processes"]
    ]
    for kind, *cells in rows:
        yield f"  {kind:8} {'  '.join(map(str, cells))}".replace("\n", " ").rstrip()


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB"
