"""Each warm CLI driven directly: a fresh conversation and one turn, with no askllm in between.

Each function is a context that gives a job to time. The CLIs get askllm's own arguments.
"""

import itertools
import json
from contextlib import asynccontextmanager

from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers.base import Attempt
from askllm.providers.claude import wire as claude_wire
from askllm.providers.claude.control import CLEAR
from askllm.providers.codex import app_wire, own_tools
from askllm.providers.gemini import wire as gemini_wire
from askllm.providers.grok import wire as grok_wire
from askllm.system.process import Command, open_child
from benchmarks.calls import PROMPTS

NO_SETTINGS = Settings({})


class Pipe:
    def __init__(self, child):
        self.child = child
        self._ids = itertools.count(1)

    async def until(self, wanted):
        async for line in self.child.lines:
            if wanted(message := json.loads(line)):
                return message
        raise EOFError(self.child.stderr)

    async def send(self, **message):
        await self.child.send(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def request(self, method, **params):
        number = next(self._ids)
        await self.send(id=number, method=method, params=params)
        return (await self.until(lambda m: m.get("id") == number and "method" not in m))["result"]


def attempt(world, model, prompt=""):
    question = Question(provider="", prompt=prompt, workspace=world.project, effort="medium")
    return Attempt(question, model, browse="native")


@asynccontextmanager
async def open_pipe(world, program, arguments, env):
    argv = (str(world.bin / program), *arguments)
    async with open_child(Command(argv, world.env | env, world.project)) as child:
        yield Pipe(child)


@asynccontextmanager
async def claude(world):
    arguments = claude_wire.arguments(attempt(world, "opus"))
    async with open_pipe(world, "claude", arguments, claude_wire.ENVIRONMENT) as pipe:

        async def turn():
            for message in (CLEAR, claude_wire.user_message(next(PROMPTS))):
                await pipe.child.send(message)
                result = await pipe.until(lambda event: event["type"] == "result")
            assert result["result"] == "ok"

        yield turn


@asynccontextmanager
async def over_acp(world, program, arguments, env, **session_options):
    async with open_pipe(world, program, arguments, env) as pipe:
        await pipe.request("initialize", protocolVersion=1, clientCapabilities={})

        async def turn():
            where = {"cwd": str(world.project), "mcpServers": []}
            session = (await pipe.request("session/new", **where, **session_options))["sessionId"]
            prompt = [{"type": "text", "text": next(PROMPTS)}]
            reply = await pipe.request("session/prompt", sessionId=session, prompt=prompt)
            assert reply["stopReason"] == "end_turn"

        yield turn


def gemini(world):
    arguments = gemini_wire.arguments(attempt(world, "gemini-3.1-pro-preview"), NO_SETTINGS)
    return over_acp(world, "gemini", arguments, gemini_wire.ENVIRONMENT)


def grok(world):
    arguments = grok_wire.arguments(attempt(world, "grok-4.7"), NO_SETTINGS)
    return over_acp(world, "grok", arguments, grok_wire.ENVIRONMENT, _meta=grok_wire.NATIVE_SESSION)


@asynccontextmanager
async def codex(world):
    home = world.home / "codex-floor"
    home.mkdir(exist_ok=True)
    arguments = app_wire.arguments(with_api_key=True)
    async with open_pipe(world, "codex", arguments, {"CODEX_HOME": str(home)}) as pipe:
        client = {"name": "floor", "version": "1"}
        await pipe.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await pipe.send(method="initialized", params={})
        await pipe.request("account/login/start", type="apiKey", apiKey=world.env["CODEX_API_KEY"])

        async def turn():
            asked = attempt(world, "gpt-6-astra", next(PROMPTS))
            start = app_wire.thread_start(asked, world.project, own_tools.SETTINGS)
            thread = await pipe.request("thread/start", **start)
            await pipe.request("turn/start", **app_wire.turn_start(asked, thread["thread"]["id"]))
            ending = await pipe.until(lambda message: message.get("method") == "turn/completed")
            assert ending["params"]["turn"]["status"] == "completed"

        yield turn
