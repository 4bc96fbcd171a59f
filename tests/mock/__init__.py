"""A loopback stand-in for the OpenAI, xAI, Anthropic, Gemini, OpenRouter and Ollama APIs.

Directives in the last user prompt script the reply, which is "ok" without any:

    [[say:TEXT]]        answer TEXT, which cannot itself contain "]]"; `say(text)` takes any text
    [[part:TEXT]]       for Codex, first send TEXT as a message that is part of the answer;
                        for Claude, say it before each tool call
    [[big:BYTES]]       answer `big_text(BYTES)`
    [[drip:N]]          stream the answer in N pieces, 0.1 s apart
    [[delay:SECONDS]]   wait before answering
    [[stall]]           send the answer's text, then hang until the client leaves
    [[hangup]]          send the answer's text, then close the connection
    [[cap]]             end the answer at the output token limit
    [[stop:REASON]]     for Claude, end the answer with this stop reason
    [[failed:CODE]]     for the Responses API, fail the stream with this error code
    [[auth]]            error: key rejected
    [[quota:MODEL]]     error: quota used up
    [[rate:MODEL]]      error: a 429 of the kind that clients retry
    [[missing:MODEL]]   error: no such model
    [[write:PATH]]      call the tool that makes this CLI write PATH, offered or not
    [[tool:NAME JSON]]  call any tool; for Codex, NAME may be NAMESPACE/NAME, and {"js": TEXT}
                        gives TEXT to a tool that takes no JSON
    [[together]]        for Claude, make all the tool calls in one message

An error applies when the requested model's name contains MODEL, or always if MODEL is left out.
Tool calls are made one per request, in order; the answer then quotes the last tool's result.
Where a test does not write the prompt, it sets `mock.script` to give the directives instead.
For any other error it sets `mock.refuse` to give a status, a body and perhaps headers.
"""

from tests.mock.replies import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS
from tests.mock.requests import Request
from tests.mock.script import big_text, say
from tests.mock.server import MockModels

__all__ = [
    "CACHED_TOKENS",
    "INPUT_TOKENS",
    "OUTPUT_TOKENS",
    "MockModels",
    "Request",
    "big_text",
    "say",
]
