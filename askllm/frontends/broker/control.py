"""Running a broker by hand, and finding and stopping all of a user's, whatever their build."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from askllm.core.errors import RefusedError, UnavailableError
from askllm.core.settings import BROKER_IDLE, CODEX_BROKER_IDLE, DEPTH, Settings, positive_number
from askllm.system import broker, daemon
from askllm.system.locks import is_held

Status = dict[str, Any]
Order = Literal["status", "stop", "erase"]

RELEASED_NAME = "[0-9a-f]{20}"  # of the socket of a broker that served Codex alone
_PATIENCE = 15
_RUNS_SCRIPTS = re.compile(r"(node|bun|python[\d.]*|sh|bash|env)", re.IGNORECASE)


def idle_seconds(settings: Settings) -> float:
    given = (positive_number(settings.given(name)) for name in (BROKER_IDLE, CODEX_BROKER_IDLE))
    return next(filter(None, given), float(BROKER_IDLE.default)) / 1000


def claim(settings: Settings) -> daemon.Claim | None:
    """For a broker that is started by hand. None if one runs."""
    if sys.platform == "win32":
        cause = f"The broker does not run here: {daemon.NOT_ON_WINDOWS}."
        raise UnavailableError(cause, "Everything but pairing works without it.")
    if settings.is_nested:
        raise RefusedError(
            f"A model that askllm is consulting cannot start the broker ({DEPTH.name} is set)."
        )
    if broker.is_confined(settings.environ):
        cause = "In an assistant's sandbox, the broker would confine all of your other calls."
        raise RefusedError(cause, "Start it from a terminal of your own.")
    path = broker.socket_path(settings.environ)
    try:
        return daemon.claim(path)
    except OSError as error:
        raise UnavailableError(
            f"The broker cannot listen in {path.parent}: {error.strerror or error}.",
            "Point ASK_LLM_STATE_DIR at a local folder of your own.",
        ) from error


def tell_all(environ: Mapping[str, str], order: Order) -> Iterator[Status | UnavailableError]:
    """Each broker's status, or why it gave none. After `stop`, its processes have gone."""
    for path in sorted(broker.folder(environ).glob("*.sock")):
        cause = "does not answer, and may be suspended"
        try:
            if not _is_alive(path):
                continue
            if status := _tell(path, order):
                yield status
                continue
            if _has_left(path):
                continue
        except PermissionError as error:
            cause = f"cannot be reached ({error.strerror or error})"
        except (OSError, ValueError):
            pass
        pid, _ = daemon.holder(path)
        remedy = f"End it with `kill -9 {pid}`." if pid else "End its process."
        if order != "stop":
            remedy = "Run `askllm broker stop`."
        yield UnavailableError(f"The broker at {path} {cause}.", remedy)


def _tell(path: Path, order: Order) -> Status | None:
    if re.fullmatch(RELEASED_NAME, path.stem):
        status = _tell_released(path, order)
        return status if order != "stop" or _has_left(path) else None
    if order == "stop" and (pid := daemon.holder(path)[0]) and sys.platform != "win32":
        with contextlib.suppress(OSError):
            daemon.silence_mark(path).unlink(missing_ok=True)
            os.kill(pid, signal.SIGCONT)
    connection = daemon.connect(path)
    if not (connection and broker.is_welcomed(connection, path, broker.hello(order, {}))):
        return None
    with connection, connection.makefile("rb") as replies:
        connection.settimeout(_PATIENCE)
        line = replies.readline()
        if order == "stop":
            replies.read()
    return dict(json.loads(line)) if line else None


def _tell_released(path: Path, order: Order) -> Status | None:
    """Such a broker may outlive the upgrade, and speaks only WebSocket."""
    import trio

    from askllm.system.websocket import LinkClosedError, open_link

    async def tell() -> Status | None:
        if connection := daemon.connect(path):
            stream = trio.SocketStream(trio.socket.from_stdlib_socket(connection))
            with trio.move_on_after(_PATIENCE), contextlib.suppress(LinkClosedError):
                async with open_link(stream) as link:
                    await link.send(
                        b'{"type":"%s"}' % (b"stop" if order == "stop" else b"askstatus")
                    )
                    reply = json.loads(await link.receive())
                    return {name: value for name, value in reply.items() if name != "type"}
        return None

    return trio.run(tell)


def _is_alive(path: Path) -> bool:
    """One that was killed leaves its socket's file behind."""
    return is_held(path.with_suffix(".lock"))


def _has_left(path: Path) -> bool:
    give_up = time.monotonic() + _PATIENCE
    while (is_alive := _is_alive(path)) and time.monotonic() < give_up:
        time.sleep(0.02)
    return not is_alive


def process_table() -> str:
    """Empty where there is no `ps`."""
    argv = ["ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "args="]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            argv, capture_output=True, timeout=_PATIENCE, env={"PATH": os.defpath}
        )
        return os.fsdecode(done.stdout)
    return ""


def memory_of(pid: int, table: str) -> Status:
    """The resident memory of a broker, and of each program under it with all that that started."""
    size, words, children = {}, {}, defaultdict(list)
    for row in re.finditer(r"^ *(\d+) +(\d+) +(\d+) +(\S.*)", table, re.MULTILINE):
        one = int(row[1])
        size[one], words[one] = int(row[3]) * 1024, row[4].split()
        children[int(row[2])].append(one)

    def total(one: int) -> int:
        return size[one] + sum(map(total, children[one]))

    processes = [
        {"pid": one, "name": _program(words[one]), "memory_bytes": total(one)}
        for one in children[pid]
        if "askllm-lifeline" not in words[one]
    ]
    return {"memory_bytes": total(pid) if pid in size else None, "processes": processes}


def _program(words: list[str]) -> str:
    """Only its name: the arguments may hold a prompt or a token."""
    name = os.path.basename(words[0])
    if _RUNS_SCRIPTS.fullmatch(name):
        return next((os.path.basename(word) for word in words[1:4] if word[0] == "/"), name)
    return name
