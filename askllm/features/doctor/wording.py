"""A diagnosis, as JSON and as text."""

from collections.abc import Iterator

from askllm.core.json_fields import Json, as_json, schema_of
from askllm.features.doctor.result import ProviderReport, Report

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
