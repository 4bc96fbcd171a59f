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
import time
import zlib
from collections.abc import Mapping
from pathlib import Path

import askllm
from askllm.system import daemon
from askllm.system.locks import is_held
from askllm.system.user_folders import config_folder, state_path, with_home

SWITCHES = ("ASK_LLM_BROKER", "ASK_CODEX_BROKER")
WELCOME = b"\n"
PAIRING_PREFIX = "pairing-"
ARGUMENTS = ("-m", "askllm.frontends.broker")

# Seconds to wait for a welcome: while it loads code, once it has, and after it has failed a caller.
_LOADING, _READY, _SILENT = 20.0, 3.0, 0.2
_CONFIG_BYTES = 2**20
# Codex, Claude Code and Cursor set these for the commands that they confine.
_SANDBOXES = (
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "SANDBOX_RUNTIME",
    "CURSOR_SANDBOX",
)
_DAEMON_VARIABLES = """
    HOME PATH USER LOGNAME LANG LC_ALL LC_CTYPE TZ LD_LIBRARY_PATH DYLD_LIBRARY_PATH
    PYTHONHOME PYTHONUSERBASE PYTHONNOUSERSITE PYTHONUTF8 PYTHONDONTWRITEBYTECODE PYTHONWARNINGS
    PYTHONPYCACHEPREFIX GMCPT_LOG_LEVEL ASK_LLM_BROKER_IDLE_MS ASK_CODEX_BROKER_IDLE_MS
"""


def wish(environ: Mapping[str, str]) -> bool | None:
    """True starts the broker on demand, and False never uses it. With None, one that runs is."""
    if sys.platform == "win32" or environ.get("ASK_LLM_DEPTH", "").strip() not in ("", "0"):
        return False
    if is_confined(environ):
        return False
    for name in SWITCHES:
        if (given := switch(environ.get(name))) is not None:
            return given
    return _saved_wish(environ)


def is_confined(environ: Mapping[str, str]) -> bool:
    """In a host's sandbox, a broker would confine everyone, and using one would be a way out."""
    is_geminis = environ.get("SANDBOX") == "sandbox-exec"
    return is_geminis or any(environ.get(name) for name in _SANDBOXES)


def _saved_wish(environ: Mapping[str, str]) -> bool | None:
    chosen = environ.get("ASK_LLM_CONFIG", "").strip()
    path = Path(with_home(environ, chosen) or config_folder(environ))
    with contextlib.suppress(OSError):
        path = path / "config.toml" if path.is_dir() else path
        if path.is_absolute() and path.is_file() and path.stat().st_size <= _CONFIG_BYTES:
            return wish_in(path.read_bytes())
    return None


def wish_in(config: bytes) -> bool | None:
    """What the service would read there. It also says what is wrong with a file that is ignored."""
    text = config.decode(json.detect_encoding(config), "replace")
    if "broker" not in text:
        return None
    import re
    import tomllib

    with contextlib.suppress(ValueError, RecursionError):
        table = tomllib.loads(re.sub("\r+\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a"))
        if str(table.get("version", 1)) == "1":
            return switch(table.get("broker"))
    return None


def switch(value: object) -> bool | None:
    return {"1": True, "true": True, "0": False, "false": False}.get(str(value).strip().lower())


def folder(environ: Mapping[str, str]) -> Path:
    return Path(state_path(environ), "broker")


def build() -> str:
    """Names this copy of askllm. Two installs from git may have the same version."""
    status = os.stat(askllm.__file__)
    facts = f"{os.path.realpath(sys.prefix)} {askllm.__file__} {status.st_ino} {status.st_ctime_ns}"
    return f"{askllm.__version__}-{zlib.crc32(os.fsencode(facts)):08x}"


def _circumstances() -> str:
    """Names what a process passes on to its children besides variables, and cannot take back.

    So a caller in a container, under `nice` or with another umask has a broker of its own.
    """
    umask = os.umask(0o077)
    os.umask(umask)
    facts: list[object] = [umask]
    if sys.platform != "win32":
        facts.append(os.nice(0) > 0)
    with contextlib.suppress(OSError):  # Linux has these
        facts += [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net", "pid", "user")]
        with open("/proc/self/status", "rb") as status:
            facts += [line for line in status if line.startswith((b"NoNewPrivs", b"Seccomp"))]
    return f"{zlib.crc32(ascii(facts).encode()):08x}"


def socket_path(environ: Mapping[str, str], *, pairing_alone: bool = False) -> Path:
    prefix = PAIRING_PREFIX if pairing_alone else ""
    return folder(environ) / f"{prefix}{build()}-{_circumstances()}.sock"


def daemon_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """Only what runs this askllm. Each caller brings its own keys and settings."""
    names = {*_DAEMON_VARIABLES.split(), *(name for name in environ if name.startswith("COVERAGE"))}
    own = {name: environ[name] for name in names if name in environ}
    paths = list(filter(os.path.isabs, environ.get("PYTHONPATH", "").split(os.pathsep)))
    root = Path(os.path.abspath(askllm.__file__)).parents[1]
    if not root.name.endswith("-packages"):  # a checkout, perhaps found only by the working folder
        paths.insert(0, str(root))
    return own | ({"PYTHONPATH": os.pathsep.join(dict.fromkeys(paths))} if paths else {})


def start(path: Path, environ: Mapping[str, str]) -> bool:
    """False if a broker already listens there."""
    return daemon.start(path, ARGUMENTS, daemon_environment(environ))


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
    with contextlib.suppress(OSError):
        for _ in range(2):  # the first may be leaving, and free its name as we come
            path, is_ours = socket_path(environ), False
            if not (connection := daemon.connect(path)) and is_wanted and not _is_silent(path):
                is_ours = start(path, environ)
                connection = daemon.connect(path)
            if not connection:
                break
            if is_welcomed(connection, path, hello(role, environ, **more)):
                return connection
            if is_ours:
                break
    return None


def is_welcomed(connection: socket.socket, path: Path, line: bytes) -> bool:
    """If not, the connection is closed. Raises `TimeoutError` if the broker says nothing."""
    with contextlib.suppress(ConnectionError), contextlib.ExitStack() as stack:
        stack.enter_context(connection).sendall(line)
        if _first_byte(connection, path) == WELCOME:
            connection.settimeout(None)
            stack.pop_all()
            return True
    return False


def _is_silent(path: Path) -> bool:
    return daemon.silence_mark(path).exists() and is_held(path.with_suffix(".lock"))


def _first_byte(connection: socket.socket, path: Path) -> bytes:
    connection.settimeout(_SILENT)
    came = loading_at = time.monotonic()
    while True:
        with contextlib.suppress(TimeoutError):
            return connection.recv(1)
        now = time.monotonic()
        if not daemon.holder(path)[1]:
            loading_at = now
        if daemon.silence_mark(path).exists() or now > min(came + _LOADING, loading_at + _READY):
            daemon.silence_mark(path).touch(0o600)
            raise TimeoutError(f"the broker at {path} does not answer")
