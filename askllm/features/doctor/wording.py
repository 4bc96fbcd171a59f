"""A diagnosis, as JSON and as text."""

from collections.abc import Iterator, Sequence

from askllm.core.json_fields import Json, as_json, schema_of
from askllm.features.doctor.hosts import HostReport
from askllm.features.doctor.result import ProviderReport, Report
from askllm.hosts.wording import RESTART

_GLYPHS = {"pass": "✓", "warn": "!", "fail": "✗", "skip": "-"}
_GLYPHS |= {"ok": "✓", "warning": "!", "error": "✗"}
_TIMED = ("codex", "claude", "gemini", "grok", "cursorHarness", "ollama", "antigravity")

SCHEMA = schema_of(Report)
# Always given, but published as optional.
SCHEMA["properties"]["providers"]["items"]["required"].remove("states")


def report_fields(report: Report) -> Json:
    fields: Json = as_json(report)
    return fields


def report_text(report: Report) -> str:
    sections = {
        "Environment": _environment(report),
        "Checks": _checks(report),
        "Providers": (line for row in report.providers for line in _provider(row)),
    }
    heading = f"{_GLYPHS[report.status]} ask-llm doctor — {report.status.upper()}"
    return "\n\n".join([heading, *(section(name, lines) for name, lines in sections.items())])


def section(title: str, lines: Iterator[str]) -> str:
    """A program's words stay on the line that quotes them."""
    return "\n  ".join([f"{title}:", *(" ".join(line.splitlines()) for line in lines)])


def _environment(report: Report) -> Iterator[str]:
    found = report.environment
    fields = as_json(found)
    limits = (
        f"{name.removesuffix('Harness')} {fields[f'{name}TimeoutMs'] / 1000:g}s" for name in _TIMED
    )
    yield f"Python:   {found.python_version}"
    yield f"Node:     {found.node_version}"
    yield f"Platform: {found.platform}/{found.arch}"
    yield f"Timeouts: {', '.join(limits)}"
    if found.ask_llm_path:
        yield "ASK_LLM_PATH: set"


def _checks(report: Report) -> Iterator[str]:
    for check in report.checks:
        yield f"{_GLYPHS[check.status]} {check.name}: {check.message}"
        if check.fix:
            yield f"    → {check.fix}"


def _provider(row: ProviderReport) -> Iterator[str]:
    version = f" ({row.cli_version})" if row.cli_version else ""
    yield f"- {row.name}: {'available' if row.available else 'unavailable'}{version}"
    if row.cli_path:
        yield f"    path: {row.cli_path}"
    if row.error:
        yield f"    {row.error}"
    yield "    " + ", ".join(f"{name}: {state}" for name, state in as_json(row.states).items())
    if row.browse:
        in_review = f" ({row.review_browse} in a review)" if row.review_browse else ""
        yield f"    browse: {row.browse}{in_review}"
    if row.enrichment:
        yield f"    {row.enrichment.heading}: {row.enrichment.overall}"
        for check in row.enrichment.checks:
            if check.status in ("warn", "fail"):
                yield f"      {_GLYPHS[check.status]} {check.name}: {check.summary}"
                if check.remediation:
                    yield f"          → {check.remediation}"


def hosts_fields(hosts: Sequence[HostReport]) -> Json:
    return {"hosts": [as_json(host) | {"registered": host.registered} for host in hosts]}


def hosts_text(hosts: Sequence[HostReport]) -> str:
    return section("Hosts", (line for host in hosts for line in _lines(host)))


def _lines(host: HostReport) -> Iterator[str]:
    if not host.installed:
        yield f"- {host.name}: not installed" + ", but its settings remain" * host.leftover_config
        return
    version = f" ({host.version})" if host.version else ""
    yield f"- {host.name}: installed{version}, {_registration(host)}"
    if host.error:
        yield f"    {host.error}"
    if host.manual:
        yield from (f"    {line}" for line in host.manual.splitlines())
    elif host.own_server:
        yield f"    after a change, {RESTART[host.restart]}"
    else:
        yield f"    → askllm setup --host {host.id}"


def _registration(host: HostReport) -> str:
    if host.registered is None:
        return "registration unreadable"
    if not host.registered:
        return "entry disabled or without a command" if host.present else "not registered"
    how = f"registered by the {host.via}" if host.via else "registered"
    return how if host.own_server else f"{how}, but not to this installation"
