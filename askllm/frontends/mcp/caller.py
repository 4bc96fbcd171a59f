"""Who is waiting for a tool's result, and on what terms."""

from collections.abc import Callable
from typing import Any

import trio
from attrs import frozen
from mcp.server.context import ServerRequestContext

from askllm.core.settings import Settings
from askllm.frontends.mcp.cancellation import Departures
from askllm.frontends.mcp.host_limits import Limits, limits_for


@frozen
class Caller:
    deadline: float  # on Trio's clock: the host gives up soon after
    limits: Limits
    _request_id: object
    _departures: Departures

    def timed_out(self) -> bool:
        """Once the request is cancelled: whether that was the reason."""
        return self._departures.timed_out(self._request_id)

    def if_undelivered(self, react: Callable[[], None]) -> None:
        self._departures.watch(self._request_id, react)


def caller_of(
    context: ServerRequestContext[Any], settings: Settings, departures: Departures
) -> Caller:
    """To be called as the request arrives."""
    params = context.session.client_params
    name, version = (params.client_info.name, params.client_info.version) if params else ("", "")
    limits = limits_for(name, version, settings)
    return Caller(
        trio.current_time() + limits.seconds,
        limits,
        context.request_id,
        departures,
    )
