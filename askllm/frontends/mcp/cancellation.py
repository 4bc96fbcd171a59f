"""Why a host cancelled a request, which the SDK does not pass on to the handler."""

import re
from collections import deque
from collections.abc import Callable

import msgspec

_LONGEST_NOTICE = 16_000
_ANSWERS_WATCHED = 8
# As the TypeScript, Rust, Python and Go SDKs word it.
_TIMEOUT = re.compile(r"timed?[\s_-]?out|deadline exceeded|-32001", re.IGNORECASE)


class _Params(msgspec.Struct, rename="camel"):
    request_id: int | str
    reason: str


class _Notice(msgspec.Struct):
    method: str
    params: _Params


class Cancellations:
    """Shown each line before the SDK is, so the reason is known by the time a handler unwinds."""

    def __init__(self) -> None:
        self._timed_out: deque[str] = deque(maxlen=1024)
        self._answered: deque[tuple[str, Callable[[], None]]] = deque(maxlen=_ANSWERS_WATCHED)

    def overhear(self, line: str) -> None:
        if len(line) > _LONGEST_NOTICE or "cancelled" not in line:
            return
        try:
            notice = msgspec.json.decode(line, type=_Notice)
        except (msgspec.DecodeError, RecursionError):
            return
        if notice.method == "notifications/cancelled" and _TIMEOUT.search(notice.params.reason):
            self._timed_out.append(str(notice.params.request_id))
            for request_id, undelivered in self._answered:
                if request_id == self._timed_out[-1]:
                    undelivered()

    def timed_out(self, request_id: object) -> bool:
        return str(request_id) in self._timed_out

    def watch(self, request_id: object, undelivered: Callable[[], None]) -> None:
        """An answer can cross the host's notice that it has given up, and is then thrown away."""
        if self.timed_out(request_id):
            undelivered()
        else:
            self._answered.append((str(request_id), undelivered))
