"""A diagnosis as TOON: few tokens for an agent to read, and a count of all that is left out."""

import toon_format
from attrs import asdict

from askllm.core.json_fields import Json, timestamp
from askllm.features.doctor.result import Environment, ProviderReport, Report

HEADER = {"schema": "ask-llm.doctor", "schemaVersion": 1}

_ROWS = 20
_TEXT_BYTES = 240
_FREE_TEXT = ("version", "detail", "message", "fix", "summary", "remediation")


def report_toon(report: Report, program: str, *, full: bool) -> str:
    tables: dict[str, list[Json]] = {
        "providers": [_provider(row, full) for row in report.providers],
        "checks": [asdict(check) for check in report.checks],
        "providerChecks": [
            {"provider": row.name} | asdict(check)
            for row in report.providers
            for check in (row.enrichment.checks if row.enrichment else ())
        ],
    }
    omitted = {}
    for name, quiet in (("checks", ("pass",)), ("providerChecks", ("pass", "skip"))):
        notable = [row for row in tables[name] if full or row["status"] not in quiet]
        shown = notable if full else notable[:_ROWS]
        omitted[name] = {
            "filtered": len(tables[name]) - len(notable),
            "capped": len(notable) - len(shown),
        }
        tables[name] = shown
    truncations = [] if full else _truncate(tables)
    is_partial = truncations or any(counts["capped"] for counts in omitted.values())
    environment, available = report.environment, sum(row.available for row in report.providers)
    paths = [environment.resolved_path, environment.ask_llm_path]
    paths += (row.cli_path for row in report.providers)
    return toon_format.encode(
        {
            **HEADER,
            "format": "toon",
            "mode": "full" if full else "bounded",
            "completeness": "partial" if is_partial else "complete",
            "status": report.status,
            "generatedAt": timestamp(report.generated_at),
            "summary": {
                "providersTotal": len(report.providers),
                "providersAvailable": available,
                "providersUnavailable": len(report.providers) - available,
                "providersOmitted": 0,
                "checksShown": len(tables["checks"]),
                "providerChecksShown": len(tables["providerChecks"]),
            },
            "environment": _environment(environment, full),
            **tables,
            "omissions": {**omitted, "pathFields": 0 if full else sum(map(bool, paths))},
            "truncations": truncations,
            "help": {
                "full": f"{program} doctor --format toon --full",
                "json": f"{program} doctor --json",
                "docs": "docs/troubleshooting.md",
            },
        }
    )


def _environment(found: Environment, full: bool) -> Json:
    fields: Json = {
        "node": found.node_version,
        "nodeOk": found.node_ok,
        "platform": f"{found.platform}/{found.arch}",
        "pathResolution": "available" if found.resolved_path else "empty",
        "askLlmPathOverride": bool(found.ask_llm_path),
        "timeoutsMs": {
            "codex": found.codex_timeout_ms,
            "claude": found.claude_timeout_ms,
            "gemini": found.gemini_timeout_ms,
        },
    }
    if full:
        fields["defaultTimeoutMs"] = found.timeout_ms
        fields |= {"resolvedPath": found.resolved_path, "askLlmPath": found.ask_llm_path}
    return fields


def _provider(row: ProviderReport, full: bool) -> Json:
    own = row.enrichment and f"{row.enrichment.heading}: {row.enrichment.overall}"
    return {
        "provider": row.name,
        "availability": "available" if row.available else "unavailable",
        "version": row.cli_version,
        "detail": row.error or own,
    } | ({"command": row.command, "path": row.cli_path} if full else {})


def _truncate(tables: dict[str, list[Json]]) -> list[Json]:
    """Cut long texts in place, and list them."""
    cuts = []
    for table, rows in tables.items():
        for index, row in enumerate(rows):
            for name in _FREE_TEXT:
                data = (row.get(name) or "").encode(errors="replace")
                if len(data) > _TEXT_BYTES:
                    kept = data[: _TEXT_BYTES - len("…".encode())]
                    row[name] = kept.decode(errors="ignore") + "…"
                    cuts.append({"field": f"{table}[{index}].{name}", "originalBytes": len(data)})
    return cuts
