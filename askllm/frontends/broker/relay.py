"""An MCP server with a broker: it passes lines, and outlives the broker if it must.

Every editor window holds one, so it has one thread and imports only the standard library.
"""

import contextlib
import os
import select
import signal
import socket
import sys
import time

from askllm.core import limits
from askllm.frontends.broker.conversation import HEARTBEAT, Conversation

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess

assert sys.platform != "win32"

# Silence is counted in beats that this process was awake for. So a laptop's sleep, or a stop of
# the relay itself, counts as one however long it lasts.
BEAT_SECONDS = 1.0
_PATIENCE = 10
_PATIENCE_FOR_CALLS = 30  # giving up loses an answer, and a busy machine can be this slow
_PATIENCE_AT_END = 2  # the host has left, and waits for nothing
_FAREWELL = 5  # as the ordinary server waits for a host to read

_STDIN, _STDOUT = 0, 1
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_CHUNK = 2**16
_BACKLOG_BYTES = 2**18  # in each direction; past it, the sender has to wait
_IO_ERROR = 74  # as in sysexits.h
_EXIT_SECONDS = 15


class _Finished(BaseException):
    def __init__(self, status: int) -> None:
        self.status = status


def relay(broker: socket.socket) -> int:
    """Until EOF or a signal. Gives the exit status."""
    is_ending = False

    def ignore_stops() -> None:
        """Hosts send several in a row. With SIG_IGN, Python complains of one already on its way."""
        nonlocal is_ending
        is_ending = True
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)

    def stop(*_: object) -> None:
        if not is_ending:
            ignore_stops()
            raise _Finished(0)  # a signal is how hosts say goodbye

    with contextlib.ExitStack() as stack:
        if not (os.isatty(_STDIN) or os.isatty(_STDOUT)):  # the shell shares a terminal's mode
            stack.callback(os.set_blocking, _STDOUT, os.get_blocking(_STDOUT))
            os.set_blocking(_STDOUT, False)
        passing = stack.enter_context(contextlib.closing(_Relay(broker)))
        try:
            try:
                for number in _STOPS:
                    signal.signal(number, stop)
                while True:
                    passing.step()
            finally:
                ignore_stops()
        except _Finished as finished:
            return finished.status


class _Relay:
    def __init__(self, broker: socket.socket) -> None:
        broker.setblocking(False)
        self._server: socket.socket | None = broker  # None once the last one has ended
        self._child: subprocess.Popen[bytes] | None = None
        self._talk = Conversation(_notify)
        self._from_host, self._from_server = bytearray(), bytearray()  # unfinished lines
        self._host_has_left = self._server_knows = False
        self._next_beat = 0.0
        self._silence = self._deafness = 0  # in beats: the broker's, and the host's at the end

    def step(self) -> None:
        talk, server = self._talk, self._server
        if not (server or talk.for_host):
            status = self._child.wait() if self._child else 0
            raise _Finished(status if status >= 0 else 128 - status)
        is_listening = len(talk.for_host) < _BACKLOG_BYTES
        if not is_listening:  # a heartbeat's answer would be stuck, and a cancel behind the call
            talk.release()
        readers, writers = [], [_STDOUT] if talk.for_host else []
        if server:
            self._pass_on_eof(server)
            readers += [server.fileno()] if is_listening else []
            writers += [server.fileno()] if talk.for_server else []
            if not self._host_has_left and len(talk.for_server) + talk.held_bytes < _BACKLOG_BYTES:
                readers.append(_STDIN)
        is_watched = is_listening and not self._child and (talk.is_waiting or bool(talk.for_server))
        is_ending = self._host_has_left or not server
        if not (is_timed := is_watched or is_ending):
            self._silence = 0
        left = min(max(self._next_beat - time.monotonic(), 0), BEAT_SECONDS)
        readable, writable, _ = select.select(readers, writers, [], left if is_timed else None)

        if _STDOUT in writable:
            self._write_host()
        if _STDIN in readable:
            self._read_host()
        if server and server.fileno() in writable:
            self._write_server(server)
        if server and server.fileno() in readable:
            self._read_server(server)
        if not is_timed or time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + BEAT_SECONDS
            if is_timed:
                self._beat(is_listening, is_ending)

    def close(self) -> None:
        """The broker cancels this host's calls as soon as it sees the socket closed."""
        if self._server:
            self._server.close()
        if self._child:
            import subprocess

            self._child.terminate()
            try:
                self._child.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                self._child.kill()

    def _read_host(self) -> None:
        try:
            data = os.read(_STDIN, _CHUNK)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._host_has_left = True
            data = b"\n" if self._from_host else b""
        for line in _ended_lines(self._from_host, data):
            self._talk.hear_host(line)
        del self._from_host[limits.LINE_BYTES + 1 :]  # enough for the server to refuse it

    def _write_host(self) -> None:
        unsent = self._talk.for_host
        try:
            del unsent[: os.write(_STDOUT, unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:
            raise _Finished(0) from None
        except OSError as failure:
            _notify(f"stdout cannot be written ({failure.strerror}).")
            raise _Finished(_IO_ERROR) from None

    def _read_server(self, server: socket.socket) -> None:
        try:
            data = server.recv(_CHUNK)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._part_with(server, "ended")
            return
        self._silence = 0
        for line in _ended_lines(self._from_server, data):
            self._talk.hear_server(line)
        self._talk.release()

    def _write_server(self, server: socket.socket) -> None:
        unsent = self._talk.for_server
        try:
            del unsent[: server.send(unsent)]
        except BlockingIOError:
            pass
        except OSError:  # it has gone, and its last replies are still to be read
            unsent.clear()

    def _pass_on_eof(self, server: socket.socket) -> None:
        is_all_sent = not (self._talk.for_server or self._talk.held_bytes)
        if self._host_has_left and is_all_sent and not self._server_knows:
            self._server_knows = True
            with contextlib.suppress(OSError):
                server.shutdown(socket.SHUT_WR)

    def _beat(self, is_listening: bool, is_ending: bool) -> None:
        talk = self._talk
        self._deafness += is_ending and bool(talk.for_host)
        if self._deafness > _FAREWELL:
            raise _Finished(0)
        if self._child or not (self._server and is_listening):
            return
        self._silence += 1
        if self._host_has_left:
            patience = _FAREWELL if talk.is_waiting else _PATIENCE_AT_END
        else:
            patience = _PATIENCE_FOR_CALLS if talk.has_calls_at_stake else _PATIENCE
        if self._silence > patience:
            self._part_with(self._server, "stopped answering")
        elif not (self._server_knows or talk.for_server):
            talk.for_server += HEARTBEAT

    def _part_with(self, server: socket.socket, how: str) -> None:
        """Closing the socket tells a broker that wakes up to begin nothing that it holds."""
        server.close()
        self._server = None
        self._from_server.clear()
        if self._child:
            return
        self._talk.hand_over(how)
        if self._talk.is_waiting or not self._host_has_left:
            _notify(f"the broker has {how}, so this window now has a server of its own.")
            self._start_successor()

    def _start_successor(self) -> None:
        """This same command, without the broker. It ends at EOF, so also if the relay is killed."""
        import subprocess

        ours, theirs = socket.socketpair()
        argv, environ = [sys.executable, *sys.orig_argv[1:]], {**os.environ, "ASK_LLM_BROKER": "0"}
        try:
            with theirs:
                self._child = subprocess.Popen(
                    argv, stdin=theirs.fileno(), stdout=theirs.fileno(), env=environ
                )
        except OSError as failure:
            ours.close()
            _notify(f"no server could be started ({failure}). Reconnect askllm in your assistant.")
            with contextlib.suppress(OSError):
                os.write(_STDOUT, self._talk.for_host)
            raise _Finished(1) from None
        ours.setblocking(False)
        self._server, self._server_knows = ours, False


def _ended_lines(unfinished: bytearray, data: bytes) -> list[bytes]:
    *lines, rest = data.split(b"\n")
    if lines:
        lines[0] = b"".join((unfinished, lines[0]))
        unfinished.clear()
    unfinished += rest
    return lines


def _notify(text: str) -> None:
    if sys.stderr:
        with contextlib.suppress(OSError):
            print(f"[GMCPT] {text}", file=sys.stderr, flush=True)
