"""Running `doctor`. It needs no cyclopts, whose import would hold up every probe."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from askllm.features.doctor.hosts import Survey
from askllm.features.doctor.run import diagnose
from askllm.features.doctor.wording import hosts_fields, hosts_text, report_fields, report_text
from askllm.frontends.cli import output
from askllm.frontends.cli.doctor_options import UsageError, error_text, parse_options
from askllm.frontends.cli.exits import BAD_USAGE, exit_status
from askllm.frontends.cli.running import with_client
from askllm.service.client import Client
from askllm.system.tasks import gather


def run(arguments: Sequence[str]) -> int:
    return exit_status(lambda: _run(arguments))


def _run(arguments: Sequence[str]) -> int:
    providers_only = Path(sys.argv[0]).stem == "ask-llm-mcp"
    program = "ask-llm-mcp" if providers_only else "askllm"
    try:
        chosen = parse_options(arguments, providers_only=providers_only)
    except UsageError as error:
        print(error_text(error, arguments, program), file=sys.stderr)
        return BAD_USAGE

    async def show(client: Client) -> int:
        jobs: list[Callable[[], Awaitable[Any]]]
        jobs = [partial(diagnose, client.router, client.settings, live=chosen.live)]
        if not providers_only and chosen.format != "toon":
            jobs.append(partial(Survey.take, client.router.directory))
        report, *surveys = await gather(jobs)
        hosts = surveys[0].reports(report.providers) if surveys else []
        if chosen.format == "json":
            output.print_json(report_fields(report) | (hosts_fields(hosts) if hosts else {}))
        elif chosen.format == "toon":
            from askllm.features.doctor.toon import report_toon

            output.print_text(report_toon(report, program, full=chosen.full))
        else:
            output.print_text(report_text(report) + (f"\n\n{hosts_text(hosts)}" if hosts else ""))
        return int(report.status == "error")

    return with_client(show)
