"""Who pays for a call, told from variables and files, and what each provider's counts include."""

import json

import pytest
import trio
from attrs import evolve

from askllm.core.errors import QuotaError, RefusedError
from askllm.core.money import Charge, Payment
from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers import events, responses_api
from askllm.providers.base import Runtime
from askllm.providers.chat_api import ChatParser
from askllm.providers.claude import wire as claude_wire
from askllm.providers.claude.provider import Claude
from askllm.providers.codex.app_wire import TurnParser
from askllm.providers.codex.provider import Codex
from askllm.providers.gemini import wire as gemini_wire
from askllm.providers.gemini.provider import Gemini
from askllm.providers.grok import wire as grok_wire
from askllm.providers.grok.api import GrokApi
from askllm.providers.grok.cli import GrokCli
from askllm.providers.ollama.provider import Ollama
from askllm.system.search_path import SearchPath
from tests.actors.scripted import question, router_of

GATEWAY = "https://llm.example.org/v1"
PLAN, UNKNOWN = Payment("subscription"), Payment()
ANTHROPIC, OPENAI, GOOGLE, XAI = (
    Payment("metered", vendor) for vendor in ("anthropic", "openai", "google", "x-ai")
)
CLAUDE_PLAN = {".claude/.credentials.json": {"claudeAiOauth": {"subscriptionType": "max"}}}
DECLINED = {".claude.json": {"customApiKeyResponses": {"rejected": ["k"]}}}
CHATGPT = {".codex/auth.json": {"OPENAI_API_KEY": None, "tokens": {"access_token": "t"}}}
GROK_LOGIN = {".grok/auth.json": {"https://auth.x.ai": {"auth_mode": "oidc"}}}


def codex_with(line):
    return CHATGPT | {".codex/config.toml": line}


def gemini_by(way):
    return {".gemini/settings.json": {"security": {"auth": {"selectedType": way}}}}


@pytest.mark.parametrize(
    ("kind", "environ", "files", "expected"),
    [
        (Claude, {}, {}, UNKNOWN),  # as with the keychain
        (Claude, {}, CLAUDE_PLAN, PLAN),
        (Claude, {"CLAUDE_CODE_OAUTH_TOKEN": "t"}, {}, PLAN),
        (Claude, {"ANTHROPIC_API_KEY": "k"}, CLAUDE_PLAN, ANTHROPIC),
        (Claude, {"ANTHROPIC_API_KEY": "k"}, CLAUDE_PLAN | DECLINED, PLAN),
        (Claude, {}, {".claude.json": {"primaryApiKey": "k"}}, ANTHROPIC),
        (Claude, {}, {".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": "k"}}}, ANTHROPIC),
        (Claude, {}, CLAUDE_PLAN | {".claude/settings.json": {"apiKeyHelper": "x"}}, UNKNOWN),
        (Claude, {"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": GATEWAY}, {}, UNKNOWN),
        (Claude, {"ANTHROPIC_AUTH_TOKEN": "t"}, CLAUDE_PLAN, UNKNOWN),
        (Claude, {"CLAUDE_CODE_USE_BEDROCK": "1"}, CLAUDE_PLAN, Payment("metered", "aws")),
        (Claude, {"CLAUDE_CODE_USE_BEDROCK": "0"}, CLAUDE_PLAN, PLAN),
        (Codex, {"OPENAI_API_KEY": "k"}, CHATGPT, PLAN),
        (Codex, {"CODEX_API_KEY": "k"}, CHATGPT, OPENAI),
        (Codex, {"CODEX_API_KEY": "k"}, codex_with('forced_login_method = "chatgpt"'), PLAN),
        (Codex, {}, {".codex/auth.json": {"OPENAI_API_KEY": "k"}}, OPENAI),
        (Codex, {}, {".codex/auth.json": "{damaged"}, UNKNOWN),
        (Codex, {}, codex_with('cli_auth_credentials_store = "keyring"'), UNKNOWN),
        (Codex, {"CODEX_API_KEY": "k"}, codex_with(f'openai_base_url = "{GATEWAY}"'), UNKNOWN),
        (Codex, {}, codex_with('model_provider = "team"'), UNKNOWN),
        (Gemini, {}, {}, UNKNOWN),
        (Gemini, {"GEMINI_API_KEY": "k"}, {}, GOOGLE),
        (Gemini, {}, {".gemini/.env": "GEMINI_API_KEY=k"}, GOOGLE),
        (Gemini, {"GEMINI_API_KEY": "k"}, gemini_by("oauth-personal"), PLAN),
        (Gemini, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {}, GOOGLE),
        (Gemini, {"GOOGLE_GEMINI_BASE_URL": GATEWAY}, gemini_by("gemini-api-key"), UNKNOWN),
        (GrokApi, {}, {}, XAI),
        (GrokCli, {"XAI_API_KEY": "k"}, {}, XAI),
        (GrokCli, {}, GROK_LOGIN, PLAN),
        (GrokCli, {"XAI_API_KEY": "k"}, GROK_LOGIN, UNKNOWN),
        (GrokCli, {"XAI_API_KEY": "k", "GROK_XAI_API_BASE_URL": GATEWAY}, {}, UNKNOWN),
        (Ollama, {}, {}, Payment("local")),
        (Ollama, {"OLLAMA_HOST": "192.168.1.9"}, {}, Payment("local")),
        (Ollama, {"OLLAMA_HOST": "https://ollama.com"}, {}, UNKNOWN),
        (Ollama, {"ASK_OLLAMA_MODEL": "big:120b-cloud"}, {}, UNKNOWN),
    ],
)
def test_who_pays(tmp_path, kind, environ, files, expected):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    settings = Settings({"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)} | environ)
    provider = kind(Runtime(settings, SearchPath(settings)))
    asked = Question(provider=provider.spec.name, prompt="hi", workspace=tmp_path)
    assert provider.payment(asked, settings.text(provider.spec.models.default)) == expected


async def bill_of(behaviour, like=GrokApi, seconds=50):
    """Of a call to a provider that counts as `like` does."""
    bills, names = [], ("program", "counts_cache_apart", "counts_thinking_apart")
    async with router_of(one=behaviour) as router:
        provider = router.workers["one"].provider
        provider.spec = evolve(provider.spec, **{name: getattr(like.spec, name) for name in names})
        with trio.move_on_after(seconds):
            await router.consult(question("one"), bills=bills)
    return bills[0] if bills else None


def line(**fields):
    return json.dumps(fields).encode()


def claude_turn():
    usage = {"input_tokens": 600, "cache_read_input_tokens": 300, "output_tokens": 50}
    usage |= {"cache_creation_input_tokens": 100}
    return claude_wire.parse(line(type="result", subtype="success", usage=usage))


def codex_turn():
    total = {"inputTokens": 1000, "cachedInputTokens": 300, "cacheWriteInputTokens": 100}
    total |= {"outputTokens": 50, "reasoningOutputTokens": 40}
    return TurnParser().parse("thread/tokenUsage/updated", {"tokenUsage": {"total": total}})


def gemini_turn():
    usage = {"inputTokens": 1000, "cachedReadTokens": 300, "outputTokens": 10, "thoughtTokens": 40}
    return gemini_wire.parse_reply({"stopReason": "end_turn", "usage": usage})


def grok_turn():
    usage = {"inputTokens": 1000, "cachedReadTokens": 300, "outputTokens": 50}
    usage |= {"reasoningTokens": 40, "totalTokens": 1050}
    return grok_wire.parse_reply({"stopReason": "end_turn", "_meta": {"usage": usage}})


def responses_turn():
    usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
    usage["input_tokens_details"] = {"cached_tokens": 300, "cache_write_tokens": 100}
    usage["output_tokens_details"] = {"reasoning_tokens": 40}
    done = {"status": "completed", "usage": usage}
    return responses_api.parse(b"data:" + line(type="response.completed", response=done))


def chat_turn_with_thinking_apart():
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1050}
    usage["prompt_tokens_details"] = {"cached_tokens": 300}
    return ChatParser()(line(choices=[], usage=usage))


@pytest.mark.parametrize(
    ("like", "turn", "written"),
    [
        (Claude, claude_turn, 100),
        (Codex, codex_turn, 100),
        (Gemini, gemini_turn, 0),
        (GrokCli, grok_turn, 0),
        (GrokApi, responses_turn, 100),
        (GrokApi, chat_turn_with_thinking_apart, 0),
    ],
)
async def test_the_same_work_is_the_same_charge(autojump_clock, like, turn, written):
    async def behaviour(provider, attempt, transcript):
        transcript.extend(turn())
        return "ok"

    bill = await bill_of(behaviour, like)
    charge = Charge(model="big", input=1000, output=50, cached=300, written=written)
    assert bill.charges == (evolve(charge, may_be_sum=like is not GrokApi),)
    assert bill.is_whole


def sizes(bill):
    return [(one.model, one.input, one.output) for one in bill.charges], bill.is_whole


async def test_rounds_and_fallbacks_are_charged_each_by_itself(autojump_clock):
    async def behaviour(provider, attempt, transcript):
        transcript.add(events.Tokens(100, 1), events.Tokens(100, 5), events.NewRound())
        if attempt.model == "big":
            raise QuotaError("spent")
        transcript.add(events.Tokens(200, 7))
        return "ok"

    expected = [("big", 100, 5), ("small", 100, 5), ("small", 200, 7)]
    assert sizes(await bill_of(behaviour)) == (expected, True)


async def test_a_clis_running_total_is_taken_apart(autojump_clock):
    async def behaviour(provider, attempt, transcript):
        transcript.add(events.Tokens(100, 5), events.Tokens(100, 5), events.Tokens(250, 12))
        return "ok"

    assert sizes(await bill_of(behaviour, Codex)) == ([("big", 100, 5), ("big", 150, 7)], True)
    assert sizes(await bill_of(behaviour, GrokApi)) == ([("big", 250, 12)], True)  # one request


async def test_work_that_nobody_counted_leaves_a_gap_and_a_rejection_costs_nothing(autojump_clock):
    async def cancelled(provider, attempt, transcript):
        transcript.add(events.Tokens(100, 5), events.NewRound())
        await trio.sleep_forever()

    async def half_counted(provider, attempt, transcript):
        transcript.add(events.Text("Looking."), events.NewRound(), events.Tokens(100, 5))
        return "ok"

    async def refused(provider, attempt, transcript):
        raise QuotaError("spent")

    async def declined(provider, attempt, transcript):
        transcript.add(events.Failed(RefusedError("The model will not answer.")))

    assert sizes(await bill_of(declined)) == ([], False)
    for behaviour in (cancelled, half_counted):
        assert sizes(await bill_of(behaviour)) == ([("big", 100, 5)], False)
    assert await bill_of(refused) is None
