"""The foot of the screen, redrawn while work goes on.

Rich's `Live` lays out and writes the whole region for each frame, which costs several times the
CPU of the call itself. Here a frame is ready lines, and only those that changed are written.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio
from rich.cells import cell_len, set_cell_size
from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS, Console
from rich.style import Style

from askllm.system.tasks import background_tasks

_FRAME = 0.125
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Region:
    """Its last line has no line end, so the cursor rests there."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._is_drawn = console.is_interactive and not console.legacy_windows
        self._colours: ColorSystem | None = COLOR_SYSTEMS.get(console.color_system or "")
        self._shown: list[str] = []

    def show(self, lines: list[str]) -> int:
        """Each line must fit. Gives how many scrolled out of reach: those stay, and are no longer
        part of the region."""
        if not self._is_drawn or lines == self._shown:
            return 0
        same, most = 0, min(len(lines), len(self._shown)) - 1
        while same < most and lines[same] == self._shown[same]:
            same += 1
        up = len(self._shown) - 1 - same
        back = f"\x1b[{up}A" if up > 0 else ""
        changed = "\n".join(f"\x1b[K{line}" for line in lines[same:])
        # Erasing downwards from the screen's first cell would make tmux copy it to the scrollback.
        rest = "\x1b[J" if lines else " \x1b[J\r\x1b[K"
        self.console.file.write(f"\r{back}{changed}{rest}")
        self.console.file.flush()
        gone = max(0, len(lines) - self.console.height)
        self._shown = lines[gone:]
        return gone

    def line(self, width: int, *parts: tuple[str, str]) -> str:
        """Inert text, each part with its style, cut to `width`."""
        drawn = []
        for text, style in parts:
            fitting = text if cell_len(text) <= width else set_cell_size(text, width)
            width -= cell_len(fitting)
            look = Style.parse(style).without_color if self.console.no_color else Style.parse(style)
            drawn.append(look.render(fitting, color_system=self._colours))
        return "".join(drawn)


def spinner() -> tuple[str, str]:
    return _SPINNER[int(time.monotonic() / _FRAME) % len(_SPINNER)], "cyan"


@asynccontextmanager
async def redrawing(region: Region, draw: Callable[[], object]) -> AsyncIterator[None]:
    """What is left of the region is erased when the block ends, to make way for the result."""

    async def animate() -> None:
        while True:
            draw()
            await trio.sleep(_FRAME)

    try:
        async with background_tasks() as tasks:
            tasks.start_soon(animate)
            yield
    finally:
        region.show([])
