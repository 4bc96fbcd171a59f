"""The progress of a seat that works on several parts at once."""

import io

import trio
from rich.console import Console

from askllm import Answer, Outcome, Progress, Seat, Usage
from askllm.frontends.cli.terminal.rows import review_rows
from askllm.frontends.mcp.progress import Reporter
from tests.features.review.scene import finding, payload

SEAT = Seat("codex")


async def test_rows_and_notifications_count_parts_and_name_the_cross_check(autojump_clock):
    usage = Usage(provider="codex", model="m", duration_ms=1)
    answer = Answer(provider="codex", text=payload(finding()), model="m", usage=usage)
    done, sent, screen = Outcome(SEAT, answer, 1), [], io.StringIO()

    async def send(progress, total, message):
        sent.append(message)

    async def after(*events):
        screen.seek(screen.truncate(0))
        for event in events:
            reporter.hear(event)
            rows(event)
        await trio.sleep(1)
        return screen.getvalue(), sent[-1]

    def part(number, kind, text=""):
        return Progress(SEAT, kind, text, done if kind == "finished" else None, number, parts=3)

    console = Console(file=screen, force_terminal=True, force_interactive=True, width=80, height=20)
    reporter = Reporter("review", send)
    async with reporter.reporting(), review_rows(console) as rows:
        written = part(1, "text", '"title": "Lost'), part(2, "text", "noise"), part(1, "text", " c")
        for seen in await after(*written, part(0, "finished")):
            assert ("1/3 parts" in seen, "Lost c" in seen, "noise" in seen) == (True, True, False)
        row, _ = await after(part(1, "finished"), part(2, "finished"))
        assert "3 findings" in row
        for seen in await after(Progress(SEAT, "started", stage="check")):
            assert "cross-checking" in seen
