"""Line editing, history and completion on a terminal."""

import contextlib
from collections.abc import Iterator

import trio
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from askllm.context.secrets import redact
from askllm.core.settings import Settings
from askllm.core.text import inert, well_formed
from askllm.frontends.cli.output import print_warnings
from askllm.frontends.cli.repl import HISTORY_FILE
from askllm.frontends.cli.repl.state import COMMANDS, State
from askllm.store.database import HISTORY
from askllm.system.folders import make_private, state_folder


class Editor:
    def __init__(self, state: State) -> None:
        self._session: PromptSession[str] = PromptSession(
            history=_history(state.connection.settings()),
            completer=_Commands(state),
            reserve_space_for_menu=4,
        )

    async def read(self, prompt: str) -> str | None:
        # prompt_toolkit runs an asyncio loop of its own, so it gets a thread.
        finished, token = trio.Event(), trio.lowlevel.current_trio_token()

        def edit() -> str | None:
            try:
                return self._session.prompt([("bold ansicyan", inert(prompt))])
            except KeyboardInterrupt:  # Ctrl-C drops the line, as in a shell
                return ""
            except EOFError:
                return None
            finally:
                with contextlib.suppress(trio.RunFinishedError):
                    token.run_sync_soon(finished.set)

        try:
            return await trio.to_thread.run_sync(edit, abandon_on_cancel=True)
        except trio.Cancelled:
            # By a signal. The editor must still take the terminal out of raw mode.
            app = self._session.app
            if app.loop:
                app.loop.call_soon_threadsafe(lambda: app.exit(result=""))
            with trio.move_on_after(1, shield=True):
                await finished.wait()
            raise


class _Commands(Completer):
    def __init__(self, state: State) -> None:
        self._state = state

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        command, space, typed = document.text_before_cursor.rpartition(" ")
        choices = {}
        if command == "/provider":
            choices = dict.fromkeys(self._state.ready, "")
        elif not space and typed.startswith("/"):
            choices = COMMANDS
        for choice, meaning in choices.items():
            if choice.startswith(typed):
                yield Completion(choice, -len(typed), display_meta=meaning)


class _FilteredHistory(FileHistory):
    def store_string(self, string: str) -> None:
        with contextlib.suppress(OSError):  # a full disk must not cost the question
            super().store_string(redact(well_formed(string)).text)


def _history(settings: Settings) -> History:
    if settings.flag(HISTORY):
        try:
            path = make_private(state_folder(settings)) / HISTORY_FILE
            path.touch(0o600)
        except OSError as error:
            print_warnings([f"history will not be saved: {error}"])
        else:
            return _FilteredHistory(path)
    return InMemoryHistory()
