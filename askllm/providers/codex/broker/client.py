"""Asking through the broker, which is started if need be."""

import contextlib
import json
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from askllm.core import limits
from askllm.core.errors import BadOutputError, UnavailableError
from askllm.core.reader import Reader
from askllm.core.settings import Variable
from askllm.core.text import well_formed
from askllm.providers import events
from askllm.providers.base import Attempt, Runtime
from askllm.providers.codex import wire
from askllm.providers.codex.broker import messages
from askllm.providers.codex.broker.identity import Identity, broker_folder
from askllm.providers.codex.broker.messages import NotServedError
from askllm.providers.transcript import Transcript
from askllm.system import daemon
from askllm.system import daemon as sockets
from askllm.system.decoding import decode_as
from askllm.system.folders import STATE_DIR, state_folder
from askllm.system.search_path import OVERRIDE
from askllm.system.tasks import background_tasks

if TYPE_CHECKING:
    from askllm.system.websocket import Link

BROKER = Variable(
    "ASK_CODEX_BROKER",
    "`1` starts the broker on demand, and `0` never uses it. Unset, one that runs is used.",
)
BROKER_IDLE = Variable(
    "ASK_CODEX_BROKER_IDLE_MS", "The broker ends this long after a call.", "600000"
)

_ANSWER_SECONDS = 8
_START_SECONDS = 30
_REST_SECONDS = 60  # after a failure, so that not every call waits for the same one


class BrokerClient:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._settings = runtime.settings
        self._starting = trio.Lock()
        self._rest_until = -math.inf

    async def try_attempt(self, attempt: Attempt, program: str, transcript: Transcript) -> bool:
        """False means that no turn was begun, and that `codex exec` should run it."""
        if not self._fits(attempt) or trio.current_time() < self._rest_until:
            return False
        identity = Identity.of(self._settings, program)
        socket = identity.socket(self._settings)
        if not identity.has_credentials or not (request := self._request(attempt, identity)):
            return False
        turn = partial(_take_turn, request, attempt.reader, transcript)
        try:
            if not await self._try_socket(socket, turn):
                if not self._settings.flag(BROKER):
                    return False
                await self._start(identity, socket)
                if not await self._try_socket(socket, turn):
                    raise NotServedError("it takes no connection")
        except NotServedError as error:
            self._rest_until = trio.current_time() + _REST_SECONDS
            notice = f"`codex exec` ran in place of the broker: {error.cause.removesuffix('.')}."
            transcript.add(events.Notice(notice))
            return False
        return True

    async def warm_up(self, attempt: Attempt, program: str) -> None:
        """Start the broker now, if this attempt would start it."""
        identity = Identity.of(self._settings, program)
        if self._settings.flag(BROKER) and self._fits(attempt) and identity.has_credentials:
            await self._start(identity, identity.socket(self._settings))

    def _fits(self, attempt: Attempt) -> bool:
        question, settings = attempt.question, self._settings
        return (
            settings.given(BROKER).lower() not in ("0", "false")
            and not wire.loads_user_config(attempt, settings)
            and question.session_id is None
            and question.sandbox in (None, "read-only")
            and not (question.include_dirs and attempt.browse == "native")
            and question.workspace.is_dir()
        )

    def _request(self, attempt: Attempt, identity: Identity) -> bytes | None:
        question = attempt.question
        if not attempt.model:  # the broker's router would put its own default there
            return None
        request = messages.Ask(
            identity.name,
            question.prompt,
            str(question.workspace.absolute()),
            attempt.model,
            wire.effort(question, self._settings),
            None if question.output_schema is None else dict(question.output_schema),
            attempt.browse,
            attempt.guide,
        )
        try:
            encoded = messages.encode(request)
        except UnicodeEncodeError:  # a folder's name need not be text
            return None
        return encoded if len(encoded) <= limits.LINE_BYTES else None

    async def _try_socket(self, socket: Path, turn: Callable[["Link"], Awaitable[None]]) -> bool:
        if not daemon.is_claimed(socket):
            return False
        with trio.move_on_after(_ANSWER_SECONDS) as patience:
            async with open_broker(socket) as link:
                patience.deadline = math.inf
                if link and not patience.cancel_called:
                    await turn(link)
                    return True
        if patience.cancel_called:
            raise NotServedError("it does not answer, and may be suspended")
        return False

    async def _start(self, identity: Identity, socket: Path) -> None:
        # The broker runs in another folder, and must come to the same identity without a shell.
        env = dict(self._settings.environ) | {
            "CODEX_HOME": str(identity.codex_home),
            STATE_DIR.name: str(state_folder(self._settings)),
            OVERRIDE.name: await self._runtime.path.value(),
        }
        log = broker_folder(self._settings) / "log"
        with trio.move_on_after(_START_SECONDS):
            async with self._starting:
                try:
                    if await sockets.is_listening(socket) or await daemon.start_detached(
                        ["broker"], env, log
                    ):
                        return
                except OSError as error:
                    raise NotServedError(f"it cannot be started ({error})") from error
        raise NotServedError(f"it did not start; see {log}")


@contextlib.asynccontextmanager
async def open_broker(socket: Path) -> AsyncIterator["Link | None"]:
    """None if no broker answers. One that has answered stays until the link is closed."""
    from askllm.system.websocket import LinkClosedError, open_link

    async with contextlib.AsyncExitStack() as stack:
        try:
            link = await stack.enter_async_context(open_link(await sockets.connect(socket)))
        except (OSError, LinkClosedError):
            link = None
        yield link


async def _take_turn(
    request: bytes, reader: Reader | None, transcript: Transcript, link: "Link"
) -> None:
    from askllm.system.websocket import LinkClosedError

    async def read(reader: Reader, asked: messages.Read) -> None:
        reply = await reader.call(asked.tool, json.loads(asked.arguments), takes_images=True)
        image = (reply.image.media_type, reply.image.data) if reply.image else None
        answer = messages.WasRead(asked.number, well_formed(reply.text), reply.is_error, image)
        with contextlib.suppress(LinkClosedError):  # which the loop below finds too
            await link.send(messages.encode(answer))

    try:
        await link.send(request)
        async with background_tasks() as reads:
            while not transcript.ending:
                reply = decode_as(messages.REPLIES, await link.receive())
                if reader and isinstance(reply, messages.Read):
                    reads.start_soon(read, reader, reply)
                else:
                    transcript.extend(_events(reply))
    except LinkClosedError:
        raise UnavailableError(
            "the broker ended before the turn did", "Ask again: the turn was not repeated."
        ) from None


def _events(reply: messages.Reply | None) -> list[events.Event]:
    match reply:
        case messages.Text(text):
            return [events.Text(text)]
        case messages.Reset():
            return [events.WholeText("")]
        case messages.Answered(text, tokens, cut_off, model, notices, timed_out):
            return [
                events.WholeText(text),
                events.Tokens(*tokens),
                *([events.ModelReported(model)] if model else []),
                *map(events.Notice, notices),
                events.Finished(cut_off, timed_out),
            ]
        case messages.Failed() as failure:
            if isinstance(error := failure.error(), NotServedError):
                raise error
            return [events.Failed(error)]
    raise BadOutputError("the broker's reply is unreadable", "Run `askllm broker stop`.")
