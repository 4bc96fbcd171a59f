"""Reaching the broker: whether it is wanted, where it listens, and a caller's first line.

That line is JSON, and its `role` says what follows. The broker answers it with an empty line, and
a caller sends nothing more until then, so one that gives up has begun no work.

Hooks and the relay import this, so it uses the standard library alone.
"""

import contextlib
import json
import os
import socket
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path

import askllm
from askllm.system import daemon
from askllm.system.user_folders import config_folder, state_path, with_home

SWITCHES = ("ASK_LLM_BROKER", "ASK_CODEX_BROKER")
WELCOME = b"\n"

_ARGUMENTS = ("-m", "askllm.frontends.broker")


def wish(environ: Mapping[str, str]) -> bool | None:
    """True starts the broker on demand, and False never uses it. With None, one that runs is."""
    if sys.platform == "win32" or environ.get("ASK_LLM_DEPTH", "").strip() not in ("", "0"):
        return False
    for name in SWITCHES:
        if (word := environ.get(name, "").strip().lower()) in ("1", "true", "0", "false"):
            return word in ("1", "true")
    return _saved_wish(environ)


def _saved_wish(environ: Mapping[str, str]) -> bool | None:
    import tomllib

    chosen = environ.get("ASK_LLM_CONFIG", "").strip()
    path = Path(with_home(environ, chosen) or config_folder(environ))
    with contextlib.suppress(OSError, ValueError):  # the service says what is wrong with it
        text = (path / "config.toml" if path.is_dir() else path).read_text("utf-8-sig")
        if isinstance(saved := tomllib.loads(text).get("broker"), bool):
            return saved
    return None


def folder(environ: Mapping[str, str]) -> Path:
    return Path(state_path(environ), "broker")


def build() -> str:
    """Names this copy of askllm. Two installs from git may have the same version."""
    status = os.stat(askllm.__file__)
    facts = f"{sys.executable} {askllm.__file__} {status.st_ino} {status.st_ctime_ns}"
    return f"{askllm.__version__}-{zlib.crc32(os.fsencode(facts)):08x}"


def socket_path(environ: Mapping[str, str], *, pairing_alone: bool = False) -> Path:
    return folder(environ) / f"{'pairing-' if pairing_alone else ''}{build()}.sock"


def start(path: Path, environ: Mapping[str, str]) -> bool:
    """False if a broker already listens there."""
    return daemon.start(path, _ARGUMENTS, environ)


def hello(role: str, environ: Mapping[str, str], **more: object) -> bytes:
    """The environment goes along and never to disk, so that each caller has its own keys."""
    here = None
    with contextlib.suppress(OSError):
        here = os.getcwd()
    fields = {"role": role, "pid": os.getpid(), "folder": here, "environ": dict(environ)}
    return json.dumps(fields | more).encode() + b"\n"


def reach(role: str, environ: Mapping[str, str], **more: object) -> socket.socket | None:
    """A connection that the broker has welcomed. With None, the caller does the work itself."""
    if (is_wanted := wish(environ)) is False:
        return None
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        path = socket_path(environ)
        if not (connection := daemon.connect(path)) and is_wanted:
            start(path, environ)
            connection = daemon.connect(path)
        if connection:
            stack.enter_context(connection).sendall(hello(role, environ, **more))
            if connection.recv(1) == WELCOME:
                connection.settimeout(None)
                stack.pop_all()
                return connection
    return None
