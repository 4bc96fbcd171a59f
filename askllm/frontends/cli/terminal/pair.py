"""The pairing dashboard."""

import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from askllm.core.text import inert, well_formed
from askllm.frontends.results.usage import tokens_text
from askllm.pair.history import FAILED, Record
from askllm.pair.settings import SEVERITIES
from askllm.pair.status import Status

_STYLES = {"high": "bold red", "med": "yellow", "low": "dim"}
_PIPED_WIDTH = 200


def show_status(status: Status) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, content in _rows(status):
        table.add_row(label, content)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _rows(status: Status) -> Iterator[tuple[str, RenderableType]]:
    yield "Project", _text(status.root)
    yield "State", _state(status)
    for warning in status.warnings:
        yield "Warning", _text(warning, "yellow")
    yield "Reviewer", _text(status.reviewer)
    shown = {k: v for k, v in status.settings.items() if v is not None}
    settings = [f"{key}={_value(shown[key])}" for key in shown if key not in ("reviewer", "model")]
    yield "Settings", _text("  ".join(settings))
    yield "Patterns", _text(", ".join(f"{n} in {name}" for name, n in status.rules.items()))
    if status.objection:
        return
    if hook := status.last_hook:
        yield "Last hook", _text(f"{hook.event}, {_ago(hook.at)}")
    else:
        advice = "never. Run `askllm setup` and restart the host. In Codex, trust them in /hooks."
        yield "Last hook", _text(advice, "yellow")
    if status.waiting:
        yield "Waiting", _text(", ".join(status.waiting))
    yield "Reviews", _reviews(status) if status.recent else "none yet"
    if failure := status.latest_failure:
        yield "Last failure", _text(f"{_ago(failure.timestamp.isoformat())}: {failure.reason}")
    yield "Open findings", _findings(status) if status.open_findings else "none"
    spent = status.spent
    sent, got = (
        tokens_text(spent[key], spent["unknown"]) for key in ("inputTokens", "outputTokens")
    )
    cached = f" ({spent['cachedTokens']:,} cached)" if spent["cachedTokens"] else ""
    calls = f"{spent['calls']:,} call{'s' * (spent['calls'] != 1)}"
    yield "Tokens", f"{sent} in{cached}, {got} out, in {calls}"


def _state(status: Status) -> Text:
    if status.state == "disabled":
        return _text("disabled by CODEX_PAIR_DISABLED", "yellow")
    if status.objection:
        advice = f"sends nothing: {status.objection}. {status.remedy}"
        return _text(advice, "yellow")
    if not (pause := status.pause):
        return _text("active", "green")
    lines = [f"paused ({pause.kind}) {_ago(pause.at)}; `askllm pair resume` ends the pause"]
    if pause.until:
        until = datetime.fromisoformat(pause.until).astimezone()
        hint = f" (resets {pause.reset_hint})" if pause.reset_hint else ""
        lines += [f"until {until:%Y-%m-%d %H:%M %Z}{hint}", pause.reason]
    return _text("\n".join(lines), "yellow")


def _reviews(status: Status) -> Table:
    table = Table.grid(padding=(0, 2))
    for wraps in (False, False, True, False):
        table.add_column(no_wrap=not wraps, overflow="fold")
    for record in reversed(status.recent):
        file = Path(record.file)
        name = file.relative_to(status.root) if file.is_relative_to(status.root) else file
        when = _ago(record.timestamp.isoformat())
        table.add_row(when, _outcome(record), _text(str(name)), record.duration)
    return table


def _outcome(record: Record) -> Text:
    if record.verdict in FAILED:
        return _text("not reviewed", "red")
    worst = next((name for name in SEVERITIES if (record.counts or {}).get(name)), None)
    return _text(record.tally, _STYLES[worst]) if worst else _text("no concerns", "green")


def _findings(status: Status) -> Group:
    ordered = sorted(status.open_findings, key=lambda one: SEVERITIES.index(one.severity))
    return Group(
        *(
            Text.assemble(
                (one.severity.upper(), _STYLES[one.severity]),
                " ",
                _text(one.hash, "cyan"),
                " ",
                _text(one.text),
            )
            for one in ordered
        )
    )


def _value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _ago(moment: str) -> str:
    try:
        seconds = max(time.time() - datetime.fromisoformat(moment).timestamp(), 0)
    except ValueError:
        return "at an unknown time"
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def _text(words: str, style: str = "") -> Text:
    return Text(inert(well_formed(words)), style)
