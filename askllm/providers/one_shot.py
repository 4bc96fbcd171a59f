"""A CLI that takes one prompt on stdin and reports one turn in lines."""

import re

from askllm.providers.events import Parser
from askllm.providers.exits import Exits, why_gone
from askllm.providers.transcript import Transcript
from askllm.system.process import Child, Command


async def run_once(
    command: Command, stdin: bytes, parse: Parser, transcript: Transcript, behind: Exits
) -> None:
    """Returns as soon as the turn has ended, and the program exits `behind` it."""
    async with behind.open_child(command, transcript) as child:
        child.send_last(stdin)
        await read_turn(child, command.name, parse, transcript)


async def read_turn(child: Child, program: str, parse: Parser, transcript: Transcript) -> None:
    async for line in child.lines:
        transcript.extend(parse(line))
        if transcript.ending:
            return
    raise await why_gone(child, program)


def plain_prompt(prompt: str, marks: str = "/") -> str:
    """Keep a CLI from running the prompt as a command: `/init` would write a file.

    `marks` are the characters that begin one. JavaScript trims a byte-order mark like a space.
    """
    is_command = re.match(rf"[\s\ufeff]*+[{re.escape(marks)}]", prompt)
    return f"Request:\n{prompt}" if is_command else prompt
