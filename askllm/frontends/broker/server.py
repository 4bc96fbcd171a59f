"""The broker's socket: each connection's first line says in which role it is served."""

import contextlib
import json
import logging
import os
import pkgutil
import re
import shutil
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import trio

from askllm.core.settings import Settings
from askllm.frontends.broker import status
from askllm.frontends.broker.callers import Visit
from askllm.frontends.broker.control import RELEASED_NAME, idle_seconds
from askllm.frontends.broker.life import Life
from askllm.frontends.broker.sources import Sources
from askllm.service.sharing import Backends
from askllm.system import daemon, log
from askllm.system.broker import PAIRING_PREFIX, WELCOME, build
from askllm.system.locks import try_lock
from askllm.system.tasks import background_tasks, run_until_signalled

HELLO_SECONDS = 10
HELLO_BYTES = 2**23  # an environment has 2 MiB at most, and JSON's escapes add to it
_PAIRING_IDLE_SECONDS = 0.05  # pairing keeps its own idle time
_OPEN_FILES = 8192

_log = logging.getLogger(__name__)

# Each is `async def serve(visit)`. The broker stays until that returns.
_ROLES = {
    "mcp": "askllm.frontends.broker.hosts:serve",
    "command": "askllm.frontends.broker.commands:serve",
    "pair": "askllm.frontends.broker.pairing:serve",
}
_CONTROLS = ("status", "stop", "erase")


def run(claim: daemon.Claim, sources: Sources) -> int:
    settings = Settings(os.environ)
    log.configure(settings)
    _allow_many_files()
    is_for_pairing = claim.path.name.startswith(PAIRING_PREFIX)
    idle = _PAIRING_IDLE_SECONDS if is_for_pairing else idle_seconds(settings)
    return max(0, trio.run(run_until_signalled, partial(serve, claim, sources, idle)))


async def serve(claim: daemon.Claim, sources: Sources, idle: float) -> int:
    listener = trio.SocketListener(trio.socket.from_stdlib_socket(claim.listener))
    try:
        clear_stale(claim.path.parent)
        claim.set_ready(True)
        async with background_tasks() as tasks:
            broker = Broker(claim, sources, tasks, idle)
            tasks.start_soon(trio.serve_listeners, broker.attend, [listener])
            try:
                with broker.stopping:
                    await broker.life.run()
            finally:  # a successor need not wait for our processes to end
                broker.life.retire()
    finally:
        claim.give_up()
    return 0


class Broker:
    def __init__(
        self, claim: daemon.Claim, sources: Sources, tasks: trio.Nursery, idle: float
    ) -> None:
        self.backends = Backends(tasks)
        self.life = Life(claim, tasks, idle, has_work=self._has_work, is_outdated=self._is_outdated)
        self.stopping = trio.CancelScope()
        self._claim = claim
        self._sources = sources
        self._visits: list[Visit] = []
        self._roles: dict[str, Callable[[Visit], Awaitable[None]]] = {}
        self._calls: WeakKeyDictionary[object, int] = WeakKeyDictionary()
        self._calls_in_all = 0
        self._started_at = trio.current_time()

    async def attend(self, stream: trio.SocketStream) -> None:
        try:
            with contextlib.suppress(OSError):
                daemon.silence_mark(self._claim.path).unlink()
            if not (visit := self._visit(await _first_line(stream), stream)):
                return
            await (self._control if visit.role in _CONTROLS else self._serve)(visit)
        except* trio.BrokenResourceError:
            pass  # the caller has left
        except* Exception as bug:  # one connection's bug must not cost the others their answers
            _log.error("a connection failed: %s", log.describe_bug(bug))

    def _visit(self, line: bytes, stream: trio.SocketStream) -> Visit | None:
        with contextlib.suppress(ValueError, RecursionError):
            # msgspec's own decoder refuses the lone surrogates of a variable that is not UTF-8.
            match json.loads(line):
                case {
                    "role": str(role),
                    "pid": int(pid),
                    "folder": str() | None as folder,
                    "environ": dict(environ),
                    **more,
                } if role in _ROLES or role in _CONTROLS:
                    return Visit(
                        role=role,
                        pid=pid,
                        folder=Path(folder) if folder else None,
                        environ=environ,
                        more={str(name): value for name, value in more.items()},
                        stream=stream,
                        backends=self.backends,
                        life=self.life,
                    )
        return None

    async def _serve(self, visit: Visit) -> None:
        if self._sources.have_changed() or not self._claim.can_be_found:
            self.life.retire()
        is_hook = visit.role == "pair"  # which has not waited, so cannot be sent elsewhere
        if self.life.retiring.is_set() and not is_hook:
            return
        # A host's relay carries on without us, so only its calls need be waited for.
        with self.life.held(firmly=visit.role != "mcp"):
            serve = self._role(visit.role)
            with contextlib.suppress(*[trio.BrokenResourceError] * is_hook):
                await visit.stream.send_all(WELCOME)
            self._visits.append(visit)
            try:
                await serve(visit)
            finally:
                self._visits.remove(visit)
                self._count_calls()

    def _role(self, name: str) -> Callable[[Visit], Awaitable[None]]:
        if name not in self._roles:
            self._claim.set_ready(False)  # the MCP SDK can take seconds on a busy machine
            try:
                self._roles[name] = pkgutil.resolve_name(_ROLES[name])
            finally:
                self._claim.set_ready(True)
        return self._roles[name]

    async def _control(self, visit: Visit) -> None:
        """Brokers of every build answer these alike."""
        await visit.stream.send_all(WELCOME)
        report = status.of_broker(
            self._visits,
            self.backends,
            calls=self._count_calls(),
            uptime=trio.current_time() - self._started_at,
            is_for_pairing=self._claim.path.name.startswith(PAIRING_PREFIX),
            is_leaving=self.life.retiring.is_set(),
        )
        if visit.role == "erase":
            report["erased"] = await self.backends.erase()
        await visit.stream.send_all(json.dumps(report).encode() + b"\n")
        if visit.role == "stop":
            os.dup(visit.stream.socket.fileno())  # so the connection ends only with this process
            self.stopping.cancel()

    def _count_calls(self) -> int:
        """Backends come and go, so their counts are collected while they are there."""
        for router in (backend.router for backend in self.backends.open.values()):
            self._calls_in_all += router.calls - self._calls.get(router, 0)
            self._calls[router] = router.calls
        return self._calls_in_all

    def _has_work(self) -> bool:
        return any(backend.work for backend in self.backends.open.values())

    def _is_outdated(self) -> bool:
        with contextlib.suppress(OSError):
            return build() not in self._claim.path.name
        return True


async def _first_line(stream: trio.SocketStream) -> bytes:
    """Nothing, if it is too long or too slow in coming."""
    line = bytearray()
    with trio.move_on_after(HELLO_SECONDS):
        while len(line) <= HELLO_BYTES and (data := await stream.receive_some()):
            line += data
            if b"\n" in data:
                return bytes(line)
    return b""


def clear_stale(folder: Path) -> None:
    """What dead brokers have left. This build's logs stay, since they may say why one died."""
    for name in {path.with_suffix(".lock") for path in folder.glob("*.*") if _is_a_brokers(path)}:
        with contextlib.suppress(OSError):
            if lock := try_lock(name):
                with lock:
                    for suffix in (".sock", ".silent", *[".log"] * (build() not in name.stem)):
                        name.with_suffix(suffix).unlink(missing_ok=True)
                    if re.fullmatch(RELEASED_NAME, name.stem):
                        shutil.rmtree(name.with_suffix(".homes"), ignore_errors=True)
                    lock.release(remove=True)
    with contextlib.suppress(OSError):
        (folder / "log").unlink()  # all brokers used to share it


def _is_a_brokers(path: Path) -> bool:
    return path.suffix in (".sock", ".lock", ".log", ".silent")


def _allow_many_files() -> None:
    """macOS starts a process with 256, which a few windows' CLIs would use up."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            with contextlib.suppress(ValueError, OSError):
                wanted = _OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES)
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
