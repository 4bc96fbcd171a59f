"""Grok through the xAI Responses API."""

import trio
from attrs import evolve

from askllm.core import limits
from askllm.core.errors import AskError, AuthError, InvalidInputError
from askllm.core.question import Question
from askllm.core.settings import Settings, Variable
from askllm.providers import events, responses_api
from askllm.providers.base import Attempt
from askllm.providers.conversation import Conversation
from askllm.providers.grok import HARNESS, KEY, SPEC, effort
from askllm.providers.over_http import Body, HttpProvider, probe_limit, without
from askllm.providers.tool_loop import converse
from askllm.providers.transcript import Transcript

BASE_URL = Variable("ASK_GROK_BASE_URL", "Address of the xAI API.", "https://api.x.ai/v1")
MAX_OUTPUT = Variable(
    "ASK_GROK_MAX_OUTPUT_TOKENS", "Longest answer from the xAI API. Unset, xAI's own limit applies."
)


def request_body(talk: Conversation, question: Question, settings: Settings) -> Body:
    body = responses_api.request_body(talk)
    if cap := settings.text(MAX_OUTPUT):
        if not (cap.isdecimal() and len(cap) <= 9 and int(cap)):
            raise InvalidInputError(
                f"{MAX_OUTPUT.name} is {cap!r}", "Set it to a whole number of tokens, or unset it."
            )
        body["max_output_tokens"] = int(cap)
    return body | {"reasoning": {"effort": effort(question, settings)}}


class GrokApi(HttpProvider):
    spec = evolve(
        SPEC,
        harness="xai-api",
        billing="metered",
        vendor="x-ai",
        browses=("none", "filtered"),
        address=BASE_URL,
        takes_images=True,
        image_types=("image/png", "image/jpeg"),
        image_bytes=limits.IMAGES_BYTES,
        variables=(MAX_OUTPUT.name,),
        companion="grok",
        remedies={
            "auth": f"Check {KEY.name}.",
            "token-cap": f"Raise {MAX_OUTPUT.name}, or lower the effort.",
        },
    )

    async def probe(self) -> None:
        if self.settings.given(KEY):
            return
        remedy = self.spec.install_hint
        if await self.runtime.path.find("grok"):
            remedy = (
                f"Set it, or use the installed CLI: harness grok-cli or {HARNESS.name}=grok-cli."
            )
        raise AuthError(f"{KEY.name} is not set", remedy)

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        await self.probe()
        url, headers = self._url("responses"), self.bearer(KEY.name)
        deadline = trio.current_time() + attempt.time_limit

        async def send(talk: Conversation) -> None:
            body = request_body(talk, attempt.question, self.settings)
            await self.stream(url, body, responses_api.parse, transcript, headers, deadline)

        await converse(attempt, transcript, send)

    def amend(self, body: Body, complaint: AskError, transcript: Transcript) -> Body | None:
        """Many of xAI's models refuse any effort, and its list of models does not say which."""
        if "reasoning" not in body or "support parameter reasoningEffort" not in complaint.cause:
            return super().amend(body, complaint, transcript)
        transcript.add(events.Notice(f"{body['model']} takes no effort, so none was applied."))
        return without(body, "reasoning")

    async def list_models(self) -> list[str]:
        await self.probe()
        async with probe_limit(5, "the xAI API"):
            return responses_api.model_ids(
                await self.fetch(self._url("models"), headers=self.bearer(KEY.name))
            )

    def _url(self, page: str) -> str:
        return f"{self.settings.text(BASE_URL).rstrip('/')}/{page}"
