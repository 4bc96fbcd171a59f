"""`askllm usage`"""

from typing import TYPE_CHECKING

from askllm.frontends.cli import options, output
from askllm.frontends.cli.spans import DAY, span_seconds

if TYPE_CHECKING:
    from askllm.service.client import Client


def command(*, since: str = "7d", json: options.Json = False) -> int:
    """Show calls, failures, tokens, time and fallbacks, by provider and model.

    Parameters
    ----------
    since
        How far back to look, such as 30m, 12h, 7d or 4w.
    """
    from askllm.frontends.cli.running import with_client
    from askllm.frontends.results.usage import totals_fields, totals_text
    from askllm.store.ledger import DAYS_KEPT, totals_of

    seconds, span = span_seconds(since), since.strip().lower()
    if seconds > DAYS_KEPT * DAY:
        output.print_warnings([f"Usage is kept for only {DAYS_KEPT} days."])
        span = f"{DAYS_KEPT}d"

    async def work(client: "Client") -> int:
        tallies = await client.jobs.history.ledger.since(seconds)
        totals = totals_of(tallies)
        if json:
            output.print_json({"since": span} | totals_fields(totals))
        elif not tallies:
            print(f"No call was answered in the last {span}.")
        elif output.on_terminal():
            from askllm.frontends.cli.terminal.usage import print_usage

            print_usage(tallies, totals, span)
        else:
            output.print_text(totals_text(totals, f"Usage in the last {span}"))
        return 0

    return with_client(work)
