"""A Python that imports askllm once, and forks a copy of itself for each command.

It runs as a script, and imports nothing of the tests. `forked.py` is the other end.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import json
import os
import runpy
import select
import socket
import sys
from pathlib import Path

# askllm imports these only when it needs them.
LIBRARIES = ["chardet", "httpcore", "httpx", "msgspec", "ssl", "tomlkit", "truststore"]
LIBRARIES += ["encodings.idna", "genai_prices.data", "genai_prices.data_snapshot", "toon_format"]


def import_everything():
    import askllm

    folder = Path(askllm.__file__).parent
    paths = (path.relative_to(folder.parent) for path in sorted(folder.rglob("[!_]*.py")))
    for name in ["askllm._api", *LIBRARIES, *(".".join(p.with_suffix("").parts) for p in paths)]:
        # Some are for other systems. If one is broken, the command that needs it will say so.
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def warm_up():
    """Compile what most commands would each compile for themselves. None of it reads a setting."""
    import attrs
    from rich.syntax import Syntax

    from askllm.core import json_fields
    from askllm.providers.failures import classify
    from askllm.store import codec

    classify("no known words", 404)
    Syntax("", Syntax.guess_lexer("a.py")).highlight("a = 1")
    for name in ("core.answer", "core.money", "core.requests", "features.review.result"):
        for shape in vars(sys.modules[f"askllm.{name}"]).values():
            if isinstance(shape, type) and attrs.has(shape):
                with contextlib.suppress(Exception):  # not all of them are ever stored
                    json_fields._converter.get_unstructure_hook(shape)
                    codec._converter().get_unstructure_hook(shape)
                    codec._converter().get_structure_hook(shape)


def serve(control):
    """Tells each asker the id of its process, then its status. Returns only in a child."""
    running = {}
    while True:
        for ready in select.select([control, *running], [], [])[0]:
            if ready is not control:
                pid, line = running.pop(ready)
                _tell(line, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                os.close(ready)
                os.close(line)
                continue
            request, descriptors, _, _ = socket.recv_fds(control, 2**18, 4)
            if not request:
                os._exit(0)
            line, *streams = descriptors
            if (pid := os.fork()) == 0:
                control.close()
                for number, stream in enumerate(streams):
                    os.dup2(stream, number)
                for descriptor in (*streams, *running, *(other for _, other in running.values())):
                    os.close(descriptor)
                return json.loads(request), line
            running[os.pidfd_open(pid)] = pid, line
            for stream in streams:
                os.close(stream)


def _tell(line, number):
    with contextlib.suppress(ConnectionError):
        os.write(line, b"%d" % number)


def become(argv, env, cwd):
    os.chdir(cwd)
    sys.orig_argv = argv
    os.environ.clear()
    os.environ.update(env)
    for stream in (sys.stdin, sys.stdout):
        stream.reconfigure(line_buffering=stream.isatty())
    # What `ps` and psutil show is the memory in which the arguments and variables first came.
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    variables = [f"{name}={value}" for name, value in env.items()]
    for words, limits in ((argv, fields[45:47]), (variables, fields[47:49])):
        start, end = map(int, limits)
        text = b"\0".join(map(os.fsencode, words))[: end - start - 1]
        ctypes.memmove(start, text.ljust(end - start, b"\0"), end - start)


def spare(modules):
    """Taking the shared modules apart at exit would copy each page of them, for nothing."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(modules))
    for name in modules.keys() - {"sys", "builtins", "__main__"}:
        sys.modules.pop(name, None)


def main():
    gc.disable()
    shared = {}
    atexit.register(spare, shared)  # the first to be registered runs last
    import_everything()
    with contextlib.suppress(Exception):  # as above
        warm_up()
    shared.update(sys.modules)
    gc.freeze()
    gc.enable()
    request, line = serve(socket.socket(fileno=int(sys.argv[1])))
    become(**request)
    _tell(line, os.getpid())
    os.close(line)
    _, _, flag, target, *arguments = request["argv"]
    sys.argv[:] = [flag, *arguments]
    if flag == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        exec(target, {"__name__": "__main__"})


if __name__ == "__main__":
    main()
