"""Read a line, answer it, and go on whatever happens."""

import codecs
import signal
import sys
from pathlib import Path

import trio

from askllm.core.answer import Answer
from askllm.core.errors import AskError, NotInstalledError
from askllm.core.panel import Listener
from askllm.core.receipt import Browse
from askllm.core.requests import AskRequest
from askllm.core.settings import PROVIDER
from askllm.core.text import decode, inert
from askllm.frontends.cli import output, piping
from askllm.frontends.cli.remedies import reworded
from askllm.frontends.cli.repl.state import State, ready_in
from askllm.frontends.cli.results import show_answer
from askllm.frontends.cli.running import Connection
from askllm.system.lines import Lines
from askllm.system.tasks import background_tasks

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


async def converse(connection: Connection, workspace: Path | None, browse: Browse | None) -> int:
    service = await connection.service()
    ready, chosen = await ready_in(service, workspace), service.settings.given(PROVIDER)
    if not (ready or chosen):
        raise NotInstalledError("No provider is ready.", "`askllm doctor` says why.")
    state = State(connection, ready, service.parse_seat(chosen or ready[0]), workspace, browse)
    output.print_text(f"Ready: {', '.join(ready)}. /help lists the commands.")
    is_interactive = piping.is_typed() and output.on_terminal()
    read = PipedInput().read
    if is_interactive:
        from askllm.frontends.cli.repl.editor import Editor

        read = Editor(state).read
    while not connection.is_stopping:
        try:
            line = await read(f"{state.seat}> ")
            match (line or "").split(maxsplit=1):
                case ["/quit" | "/exit", *_]:
                    return 0
                case [] if line is None:
                    return 0
                case []:
                    pass
                case ["/clear", *_]:
                    print("\x1b[2J\x1b[H" if output.on_terminal() else "", end="")
                case [command, *rest] if command.startswith("/"):
                    output.print_text(await state.obey(command, "".join(rest).strip()))
                case _:
                    assert line
                    await (_ask_until_interrupted if is_interactive else _ask)(state, line)
        except AskError as error:
            output.print_text(f"[error] {reworded(str(error))}")
        sys.stdout.flush()
    return 0


async def _ask(state: State, prompt: str) -> None:
    async def ask(listener: Listener | None) -> Answer:
        session = state.sessions.get(state.route, "")
        request = AskRequest(
            prompt=prompt,
            provider=str(state.seat),
            session_id=session,
            workspace=state.workspace,
            browse=state.browse,
        )
        answer: Answer = await state.connection.run(request, listener)
        if answer.session_id:
            state.sessions[state.route] = answer.session_id
        return answer

    output.print_text(f"[{state.seat}]")
    sys.stdout.flush()
    await show_answer(ask, False)


async def _ask_until_interrupted(state: State, prompt: str) -> None:
    """Ctrl-C ends the question, and not the conversation. What has arrived stays."""
    interrupted = trio.Event()
    with trio.open_signal_receiver(signal.SIGINT) as interrupts:
        async with background_tasks() as tasks:

            async def watch() -> None:
                await anext(interrupts)
                interrupted.set()
                if not state.connection.interrupt():  # its code is still being gathered
                    tasks.cancel_scope.cancel()

            tasks.start_soon(watch)
            try:
                await _ask(state, prompt)
            except AskError:
                if not interrupted.is_set():
                    raise
        if interrupted.is_set():
            output.print_text("[cancelled]")
        with trio.move_on_after(0.001):  # a second one, left unread, would end the program
            async for _ in interrupts:
                pass


class PipedInput:
    def __init__(self) -> None:
        self._lines = Lines(self._receive)
        self._is_first = True
        self._in_line = False

    async def read(self, prompt: str) -> str | None:
        """The next line, or None at the end of input."""
        print(inert(prompt), end="", flush=True)
        try:
            line = await anext(self._lines, None)
        finally:
            print()  # no terminal echoes the line's end
        return None if line is None else decode(line)

    async def _receive(self) -> bytes:
        data, is_first, self._is_first = await piping.receive(), self._is_first, False
        if is_first and data.startswith(_WIDE_MARKS):  # a saved file, where a byte ends no line
            chunks = [data]
            while more := await piping.receive():
                chunks.append(more)
            data = decode(b"".join(chunks)).encode()
        data = data if b"\n" in data else data.replace(b"\r", b"\n")
        # The whole lines that came together tell their encoding better than each does alone.
        start, end = data.find(b"\n") + 1 if self._in_line else 0, data.rfind(b"\n") + 1
        self._in_line = end < len(data)
        return data[:start] + decode(data[start:end]).encode() + data[end:]
