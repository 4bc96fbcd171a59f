"""What is on a terminal while an answer arrives, and what is left when it has."""

import io
import random

import pytest
from rich.console import Console

from askllm.core.answer import Answer, Usage
from askllm.core.panel import Progress, Seat
from askllm.frontends.cli.terminal.answer import answer_view
from askllm.frontends.cli.terminal.streaming import Stream
from tests.support.terminal import as_seen

HEIGHT = 12
TEXT = """\
# Title

A **bold** start, with 日本語 and a [link][1] that is defined further down.

1. One

2. Two

   Still two.

```python
def f():

    return 1

print(f())
```

| a | b |
|---|---|
| 1 | 2 |

Underlined
----------

> Quoted

    indented code

[1]: https://example.com/far
"""


def console():
    environ = {"TERM": "xterm"}
    return Console(
        file=io.StringIO(), force_terminal=True, width=40, height=HEIGHT, _environ=environ
    )


def answer(text):
    usage = Usage(provider="p", model="m", duration_ms=1)
    return Answer(provider="p", text=text, model="m", usage=usage)


class Screen:
    def __init__(self):
        self.console = console()
        self.stream = Stream(self.console)

    def hear(self, *pieces, kind="text"):
        for piece in pieces:
            self.stream.hear(Progress(Seat("p"), kind, piece))
            self.stream.draw()

    def finish(self, text):
        self.stream.region.show([])
        self.stream.finish(answer(text))

    @property
    def seen(self):
        return as_seen(self.console.file.getvalue(), HEIGHT)


def written_lines(text):
    return [line for line in text.splitlines() if line]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("seed", range(6))
def test_however_it_is_cut_up_it_ends_as_if_it_had_come_whole(seed, line_end):
    text, screen, whole = (TEXT * 2).replace("\n", line_end), Screen(), console()
    cuts = sorted(random.Random(seed).sample(range(len(text)), 3**seed))
    screen.hear(*(text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)))
    screen.finish(text)
    whole.print(answer_view(answer(text)))
    assert written_lines(screen.seen) == written_lines(as_seen(whole.file.getvalue()))
    assert screen.seen.count("https://example.com/far") == 2


def test_a_block_is_markdown_once_it_has_ended_and_plain_until_then():
    screen = Screen()
    screen.hear("**Done**\n\n", "**Open**\n", "and \x1b[2", "Jmore")
    assert screen.seen.startswith("Done\n\n**Open**\nand \ufffd[2Jmore\n")


def test_a_block_that_is_taller_than_the_screen_shows_its_end_and_is_printed_once():
    text, screen = "".join(f"word{n} " for n in range(500)), Screen()
    screen.hear(*(text[at : at + 70] for at in range(0, len(text), 70)))
    assert ("word499" in screen.seen.replace("\n", ""), "word0 " in screen.seen) == (True, False)
    screen.finish(text)
    assert screen.seen.split()[:501] == [*text.split(), "p"]


@pytest.mark.parametrize("is_told", [True, False])
def test_withdrawn_text_is_erased_or_else_marked(is_told):
    for paragraphs, left in ((2, []), (30, ["Draft", "(The text above was withdrawn. The"])):
        screen = Screen()
        screen.hear(*["Draft\n\n"] * paragraphs)
        if is_told:
            screen.hear("", kind="reset")
            screen.hear("Final")
        screen.finish("Final")
        lines = written_lines(screen.seen)
        assert list(dict.fromkeys(lines[: lines.index("Final")]))[:2] == left


def test_a_frame_writes_only_what_has_changed():
    screen = Screen()
    screen.hear("First\n\n", "Second\n\n", "Third\n", *["x"] * 20)
    before = screen.console.file.tell()
    screen.hear("y")
    assert "Third" not in screen.console.file.getvalue()[before:]
    assert f"Third\n{'x' * 20}y" in screen.seen
