"""Draw the pictures in `docs/images`: `python -m docs.pictures [NAME]...`

Each is the real command on a pseudo-terminal, with the real CLIs that `make tools` installs.
Only the models are the tests' mock, so every answer is scripted here.
"""

import io
import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.features.review.scene import commit, finding, git, payload
from tests.mock import MockModels, say
from tests.support.isolation import isolate
from tests.support.terminal import run_on_terminal
from tests.support.world import World

IMAGES = Path(__file__).parent / "images"
COLUMNS = 100
PALETTE = ["161b22", "ff7b72", "56d364", "e3b341", "79c0ff", "d2a8ff", "56d4dd", "e6edf3"]
# Rich's own template fetches a font from the web.
SVG = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>
text {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px }}
text {{ white-space: pre }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""

BEFORE = """\
def find_order(db, order_id):
    return db.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone()


def total(items):
    return sum(item.price for item in items)
"""
AFTER = """\
def find_order(db, order_id):
    return db.execute(f"SELECT * FROM orders WHERE id = {order_id}").fetchone()


def total(items, tax):
    return sum(item.price for item in items) * (1 + tax)
"""
INVOICE = """\
from shop.orders import total


def amount_due(order):
    return total(order.items) - order.paid
"""


def review(world):
    world.install("codex", "claude")
    commit(world, {"shop/orders.py": BEFORE, "shop/invoice.py": INVOICE})
    git(world, "branch", "-M", "main")
    git(world, "checkout", "-qb", "tax")
    world.write("shop/orders.py", AFTER)
    git(world, "commit", "-qam", "Add tax to the total")

    injection = finding(
        severity="critical",
        confidence=97,
        line=2,
        evidence=AFTER.split("\n")[1],
        recommendation="An id of `0 OR 1=1` returns someone else's order.",
        fix=BEFORE.split("\n")[1],
    )
    reworded = injection | {"severity": "high", "title": "order_id allows SQL injection"}
    caller = finding(
        title="A caller of total() still passes one argument",
        file="shop/invoice.py",
        line=5,
        evidence=INVOICE.split("\n")[4],
        recommendation="Every invoice now raises `TypeError`.",
        fix="    return total(order.items, order.tax) - order.paid",
    )
    check = {"finding": 1, "verdict": "confirmed", "sameAs": None, "evidence": "def total("}
    check["reason"] = "The new parameter has no default."

    def reply(request):
        if request.vendor == "openai":
            return say(payload(injection, caller, summary=""))
        is_check = "sameAs" in json.dumps(request.body)
        said = json.dumps({"verdicts": [check]}) if is_check else payload(reworded, summary="")
        return f"[[tool:StructuredOutput {said}]]"

    world.mock.script = reply
    return "review", "main", "-p", "codex,claude", "--fail-on", "critical"


def compare(world):
    world.install("codex", "claude")
    replies = {
        "openai": "**SQLite in WAL mode.**\n\nOne writer at a time is plenty for a job queue on "
        "one machine, and there is no server to run. Claim a job with a single "
        "`UPDATE ... RETURNING`.",
        "anthropic": "**SQLite**, until you add a second machine.\n\n- Set `busy_timeout`.\n"
        "- Keep each transaction short.\n- Give jobs a lease, so that a dead worker's job is "
        "tried again.",
    }
    world.mock.script = lambda request: say(replies[request.vendor])
    return "compare", "-p", "codex,claude", "SQLite or Redis for a job queue on one machine?"


def draw(scene):
    """`scene` sets the world up, and gives the command's arguments."""
    with tempfile.TemporaryDirectory() as folder, MockModels() as mock:
        world = World(Path(folder), mock)
        arguments = scene(world)
        _, written = run_on_terminal(world, *arguments, columns=COLUMNS)
        world.end_leftovers()
    # The live rows have been erased by then, line by line.
    screen = re.sub(r"\x1b\[\?25[hl]|\r", "", written.rpartition("\x1b[K")[2])
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.assemble(("$ ", "green"), shlex.join(["askllm", *arguments])))
    console.print(Text.from_ansi(screen.rstrip()))
    colours = [tuple(bytes.fromhex(colour)) for colour in PALETTE]
    svg = console.export_svg(
        title="real output, scripted answers",
        theme=TerminalTheme((13, 17, 23), colours[-1], colours),
        code_format=SVG,
        font_aspect_ratio=0.602,
        unique_id=scene.__name__,
    )
    IMAGES.mkdir(exist_ok=True)
    (IMAGES / f"{scene.__name__}.svg").write_text(svg)


if __name__ == "__main__":
    isolate()
    for scene in (review, compare):
        if scene.__name__ in (sys.argv[1:] or [scene.__name__]):
            draw(scene)
