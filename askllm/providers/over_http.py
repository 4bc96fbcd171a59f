"""A provider that streams its turn from an HTTP API."""

import math
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, ClassVar
from urllib.parse import urlsplit

import trio

from askllm.core.errors import AskError, AuthError, BadOutputError, TimedOutError, UnavailableError
from askllm.core.text import shortened
from askllm.providers import events, sse
from askllm.providers.base import Provider, Runtime
from askllm.providers.events import Parser
from askllm.providers.failures import classify, read_error
from askllm.providers.thinking import ThinkingFilter
from askllm.providers.transcript import Transcript
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.http import Http, Response, load_library, retry_delay

Body = dict[str, Any]

SCHEMA_COMPLAINT = re.compile(
    r"response.format|schema|text\.format|structured.output|grammar|output_config", re.IGNORECASE
)
SCHEMA_DROPPED = "The server refused the answer's schema, so the model was not held to it."

_NOT_TAKEN = (400, 403, 404, 405, 406, 415, 422, 501)  # the request, as it was written
_RETRIES = 5
_EPILOGUE_SECONDS = 1  # for the token counts that follow an answer's end
_DOUBTFUL_END_SECONDS = 10  # an end that comes with text may be one that comes with every chunk
_STREAM_COMPLAINT = re.compile(
    r"(?<![a-z])(?:stream(?:s|ing|ed)?|sse)(?![a-z]|_options)", re.IGNORECASE
)
# Under any other status, a complaint may be of a stream that broke after the model was asked.
_NO_STREAMING = re.compile(
    r"(?<![a-z])stream(?:ing)?(?: \w+){0,2}?.(?:not.|un)(?:supported|implemented)"
    r"|not support streaming",
    re.IGNORECASE,
)


class NoSuchPageError(UnavailableError):
    pass


class HttpProvider(Provider):
    has_system_role = True
    writes_thinking: ClassVar[bool] = True  # its models may do so in the answer, between tags
    busy_statuses: ClassVar[tuple[int, ...]] = (429, 503, 529)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.http = Http(self.settings.environ)

    async def aclose(self) -> None:
        await self.http.aclose()

    async def stream(
        self,
        url: str,
        body: Body,
        parse: Parser,
        transcript: Transcript,
        headers: Mapping[str, str],
        deadline: float,
        framing: Callable[[], sse.Framing] = sse.EventLines,
    ) -> None:
        """Read one reply into `transcript`. Only a request that was turned away is sent again."""
        retries = 0
        while True:
            transcript.on_traffic(False)
            try:
                async with self.http.request("POST", url, body=body, headers=headers) as response:
                    if response.ok:
                        return await _read(
                            response, framing(), parse, transcript, self.writes_thinking
                        )
                    error = await self.refusal(response)
            except AskError as failure:
                if isinstance(transcript.ending, events.Finished):
                    return None  # the answer is whole; only its token counts are lost
                if transcript.text or not _will_not_stream(body, failure):
                    raise
                transcript.add(events.NewRound())
                body = _unstreamed(body)
                continue
            is_not_taken = response.status in _NOT_TAKEN or _will_not_stream(body, error)
            if is_not_taken and (plainer := self.amend(body, error, transcript)):
                body = plainer
                continue
            delay = self.wait_for(response, error, retries)
            if delay is None or retries == _RETRIES:
                raise error
            if trio.current_time() + delay >= deadline:
                raise type(error)(
                    error.cause,
                    f"The server asks for a wait of {math.ceil(delay)} s, which is past this "
                    "call's time limit. Ask again then, or ask another provider.",
                )
            retries += 1
            await trio.sleep(delay)

    def wait_for(self, response: Response, error: AskError, retries: int) -> float | None:
        """The seconds after which a request that was turned away is worth sending again."""
        is_busy = response.status in self.busy_statuses
        return retry_delay(response.headers, time.time()) if is_busy else None

    def amend(self, body: Body, complaint: AskError, transcript: Transcript) -> Body | None:
        """`body` without the part that the server objects to, if a call can do without it."""
        if "include" in body and re.search("encrypted|include", complaint.cause, re.IGNORECASE):
            return without(body, "include")  # a model that does not reason
        if not (body.get("stream") and _STREAM_COMPLAINT.search(complaint.cause)):
            return None
        return _unstreamed(body)

    async def fetch(
        self, url: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        """The JSON at `url`, or None if it is none. A body makes it a POST. Never for a prompt."""
        method = "GET" if body is None else "POST"
        request = self.http.request(method, url, body=body, headers=headers, repeatable=True)
        async with request as response:
            if not response.ok:
                raise await self.refusal(response)
            return decode_as(ANY_JSON, await response.read())

    async def refusal(self, response: Response) -> AskError:
        return self.error_in(response.status, await response.excerpt())

    def error_in(self, status: int, body: bytes) -> AskError:
        """The status counts first: a proxy's 401 or 502 comes with a page, not with JSON."""
        upstream = None
        if report := read_error(decode_as(ANY_JSON, body)):
            words, upstream = self.scrubbed(report.words), report.upstream_status
        else:  # keys go before the cut, which could leave half of one
            page = self.scrubbed(body.decode(errors="replace"))
            words = shortened(" ".join(page.split()), 500)
        return classify(f"{words} (HTTP {status})".lstrip(), upstream or status)

    def scrubbed(self, words: str) -> str:
        return self.runtime.scrubbed(words)

    def bearer(self, variable: str) -> dict[str, str]:
        """The header for the key in `variable`."""
        return {"Authorization": f"Bearer {self.key(variable)}"}

    def key(self, variable: str) -> str:
        key = self.settings.environ.get(variable, "").strip()
        if not key:
            raise AuthError(f"{variable} is not set", "Set it in askllm's environment.")
        # httpx would quote such a key in its error, escaped so that no redaction finds it.
        if not re.fullmatch(r"[ -~]+", key):
            raise AuthError(
                f"{variable} holds a line break or a character that no key has",
                "Copy the key again.",
            )
        return key


def redirected(status: int, setting: str) -> UnavailableError:
    return UnavailableError(
        f"the server redirects elsewhere (HTTP {status}), and askllm sends a prompt or a key only "
        "to the address that you gave",
        f"Put the final address in {setting}.",
    )


def page_url(base_url: str, page: str) -> str:
    """A query stays, since Azure needs one. A page that was pasted in with the address goes."""
    try:
        address = urlsplit(base_url)
    except ValueError:
        return base_url  # the request says what is wrong with it
    root = re.sub(r"/(chat/completions|responses)$", "", address.path.rstrip("/"))
    path, _, own_query = page.partition("?")
    query = "&".join(filter(None, (address.query, own_query)))
    return address._replace(path=f"{root}/{path}", query=query, fragment="").geturl()


def without(body: Body, field: str) -> Body:
    return {key: value for key, value in body.items() if key != field}


def _will_not_stream(body: Body, complaint: AskError) -> bool:
    return bool(body.get("stream") and _NO_STREAMING.search(complaint.cause))


def _unstreamed(body: Body) -> Body:
    return without(body, "stream_options") | {"stream": False}


@asynccontextmanager
async def probe_limit(seconds: float, server: str) -> AsyncIterator[None]:
    await load_library()  # a first import can take longer than the limit
    with trio.move_on_after(seconds):
        yield
        return
    raise TimedOutError(f"{server} did not answer within the fixed limit of {seconds:g} s")


def _is_output(event: events.Event) -> bool:
    return isinstance(event, events.ToolCall) or bool(isinstance(event, events.Text) and event.text)


async def _read(
    response: Response, framing: sse.Framing, parse: Parser, transcript: Transcript, filters: bool
) -> None:
    thinking, epilogue = ThinkingFilter(), trio.CancelScope()

    def take(frame: bytes) -> None:
        transcript.on_traffic(True)
        found = list(parse(frame))
        has_text = any(map(_is_output, found))
        if has_text:  # whatever the server said before, the answer was not over
            transcript.ending, epilogue.deadline = None, math.inf
        transcript.extend(thinking.apply(found) if filters else found)
        if transcript.ending:
            patience = _DOUBTFUL_END_SECONDS if has_text else _EPILOGUE_SECONDS
            epilogue.deadline = min(epilogue.deadline, trio.current_time() + patience)

    with epilogue:
        async for line in response.lines():
            for frame in framing.feed(line):
                take(frame)
                if transcript.ending and framing.is_last(frame):
                    return
        for frame in framing.finish():
            take(frame)
    if transcript.ending:
        return
    if "html" in response.headers.get("content-type", "") and not transcript.text:
        raise BadOutputError("the reply is a web page", "Check the API's address.")
    raise BadOutputError("the reply ended before the answer did")
