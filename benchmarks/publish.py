"""Write the figures in `results.json` into the docs: `python -m benchmarks.publish`.

Each goes between a pair of comments, `<!-- NAME -->` and `<!-- /NAME -->`.
"""

import datetime
import json
import platform
import re
import subprocess
from pathlib import Path

import attrs
import psutil

from benchmarks import chart
from benchmarks.measure import Figure
from tests.support import programs

PARTS = (
    *("comparison", "broker", "footprint", "overhead", "context", "callers", "reader", "matcher"),
    *("review", "parts", "jobs", "hooks", "doctor", "setup", "streaming", "endurance", "limits"),
    *("scaling", "soak"),
)
RESULTS, CHART = "benchmarks/results.json", "docs/images/performance.svg"
PAGE, README = "docs/performance.md", "README.md"
HEADLINES = (
    "Gemini, repeat call",
    "Claude, repeat call",
    "Codex, repeat call",
    "Claude, spawn to first answer",
    "Spawn to `tools/list`",
    "Spawn to `tools/list`, with the broker",
    "Memory between calls to Codex, Claude and Gemini",
)
BROKER_HEADLINES = (
    "Memory of four windows over one's, with the broker",
    "Memory of four windows over one's, without the broker",
    "`askllm ask -p gemini` again, with the broker",
)


def save(part, figures, root=programs.ROOT):
    results = load(root)
    rows = [
        attrs.asdict(figure, filter=lambda field, it: it != field.default) for figure in figures
    ]
    results[part] = {"date": str(datetime.date.today()), "machine": machine(), "figures": rows}
    ordered = {name: results[name] for name in PARTS if name in results}
    (root / RESULTS).write_text(json.dumps(ordered, indent=1, ensure_ascii=False) + "\n", "utf-8")
    publish(root)


def load(root):
    return json.loads((root / RESULTS).read_text("utf-8"))


def machine():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    processor = named[1] if named else platform.machine()
    node = subprocess.check_output([programs.need("node"), "--version"], text=True).strip()
    return (
        f"{psutil.cpu_count()} cores of {processor}, {platform.system()}, "
        f"Python {platform.python_version()}, Node {node.removeprefix('v')}"
    )


def publish(root=programs.ROOT):
    for path, content in rendered(root).items():
        (root / path).write_text(content, "utf-8")


def rendered(root):
    """What each file should hold."""
    results = load(root)
    shown = [
        (part, figure)
        for part, result in results.items()
        for figure in (Figure(**row) for row in result["figures"])
        if not figure.detail or figure.met is False
    ]
    rivalled = [figure for _, figure in shown if figure.reference]
    alone = [(part, figure) for part, figure in shown if not figure.reference]
    return {
        CHART: chart.draw([figure for figure in rivalled if figure.gain]),
        README: filled(root / README, headlines=headlines([figure for _, figure in shown])),
        PAGE: filled(
            root / PAGE, runs=runs(results), comparison=comparison(rivalled), parts=parts(alone)
        ),
    }


def filled(path, **blocks):
    page = path.read_text("utf-8")
    for name, block in blocks.items():
        opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        before, _, rest = page.partition(opening)
        if closing not in rest:
            raise SystemExit(f"{path} has lost `{opening.strip()}` or `{closing}`. Put both back.")
        page = f"{before}{opening}\n{block}\n\n{rest[rest.index(closing) :]}"
    return page


def runs(results):
    together = {}
    for part, result in results.items():
        together.setdefault(f"{result['date']}, on {result['machine']}", []).append(f"`{part}`")
    lines = [f"- Measured {run}: {', '.join(names)}." for run, names in together.items()]
    if lacking := [f"`{part}`" for part in PARTS if part not in results]:
        lines.append(f"- Not measured yet: {', '.join(lacking)}.")
    return "\n".join(lines)


def headlines(figures):
    by_label = {figure.label: figure for figure in figures}
    rows = [
        (it.label, *(each.partition(" (")[0] for each in (it.measured, it.reference)), outcome(it))
        for it in (by_label[label] for label in HEADLINES if label in by_label)
    ]
    notes = [
        f"- {it.label}: {it.measured.partition(':')[0]}" + f" ({target(it)})" * (it.met is False)
        for it in (by_label[label] for label in BROKER_HEADLINES if label in by_label)
    ]
    shown = table(("Measure", "askllm", "Ask LLM", "askllm is"), rows)
    return "\n\n".join(filter(None, (shown, "\n".join(notes))))


def comparison(figures):
    rows = [(it.label, it.measured, it.reference, outcome(it), target(it)) for it in figures]
    return table(("Measure", "askllm", "Node reference", "askllm is", "Target"), rows)


def parts(figures):
    rows = [(f"`{part}`", it.label, it.measured, target(it)) for part, it in figures]
    return table(("Part", "Measure", "Result", "Target"), rows)


def outcome(figure):
    if not figure.gain:
        return ""
    words = chart.verdict(figure.gain)
    return words if figure.gain >= 1 else f"**{words}**"


def target(figure):
    return f"{figure.target}, **missed**" if figure.met is False else figure.target


def table(heads, rows):
    lines = [f"| {' | '.join(row)} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


if __name__ == "__main__":
    publish()
