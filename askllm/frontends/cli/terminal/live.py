"""A region of the screen that is redrawn while work goes on."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio
from rich.console import Console, RenderableType
from rich.live import Live

from askllm.system.tasks import background_tasks

_FRAME = 0.1


@asynccontextmanager
async def redrawing(console: Console, draw: Callable[[], RenderableType]) -> AsyncIterator[None]:
    """The region is erased when the block ends, to make way for the result."""
    with Live(
        console=console, auto_refresh=False, transient=True, vertical_overflow="crop"
    ) as live:

        async def animate() -> None:
            while True:
                live.update(draw(), refresh=True)
                await trio.sleep(_FRAME)

        async with background_tasks() as tasks:
            tasks.start_soon(animate)
            yield
