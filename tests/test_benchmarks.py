"""How benchmarks judge and publish their figures. Nothing is measured here."""

import json
import shutil
import sys
import types
from xml.etree import ElementTree

import pytest
import trio

from benchmarks import __main__ as runner
from benchmarks import _part, broker, chart, comparison, endurance, measure, publish
from benchmarks._soak import Neighbours
from benchmarks.measure import Figure, report
from tests.support.programs import ROOT


@pytest.fixture(autouse=True)
def figures():
    measure.FIGURES.clear()
    return measure.FIGURES


def status_with(monkeypatch, **parts):
    """The parts run in this process."""

    def run_part(name, options):
        measure.FIGURES.clear()
        trio.run(_part.run, name)
        return list(measure.FIGURES)

    for name, work in parts.items():

        async def main(work=work):
            work()

        monkeypatch.setitem(sys.modules, f"benchmarks.{name}", types.SimpleNamespace(main=main))
    monkeypatch.setattr(runner, "run_part", run_part)
    return runner.run(runner.parse(list(parts)))


@pytest.mark.parametrize(
    ("first", "status"),
    [
        (lambda: report("a", "1 ms", "2 ms", True), 0),
        (lambda: report("a", "3 ms"), 0),
        (lambda: report("a", "3 ms", "2 ms", False), 1),
        (lambda: report("a", "3 ms", "2 ms", False, detail=True), 1),
        (lambda: report("a target that nothing checks", "3 ms", "2 ms"), 1),
        (lambda: 1 / 0, 1),
        (lambda: pytest.skip("codex is not installed"), 1),
    ],
)
def test_a_miss_or_a_broken_part_sets_the_status_and_the_rest_still_run(
    monkeypatch, capsys, first, status
):
    assert status_with(monkeypatch, jobs=first, hooks=lambda: report("later", "1 ms")) == status
    assert "later" in capsys.readouterr().out


DIES_AS_JOBS = """
import json, os, sys
name, rows = sys.argv[1:3]
with open(rows, "a") as file:
    print(json.dumps({"label": f"of {name}", "measured": "1 ms"}), file=file)
os._exit(9 * (name == "jobs"))
"""


def test_a_part_whose_process_dies_keeps_its_figures_and_costs_the_others_none(monkeypatch):
    saved = {}
    monkeypatch.setattr(runner, "ONE_PART", (sys.executable, "-S", "-c", DIES_AS_JOBS))
    monkeypatch.setattr(publish, "save", saved.__setitem__)
    assert runner.run(runner.parse(["--save", "callers", "jobs", "limits", "hooks"])) == 1
    assert saved.pop("jobs") == [Figure("of jobs", "1 ms"), measure.broken(measure.WHOLE_PART)]
    others = ("hooks", "limits", "callers")
    assert saved == {name: [Figure(f"of {name}", "1 ms")] for name in others}


def test_each_figure_is_on_disk_at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(measure, "ROWS", tmp_path / "rows")
    report("a", "1×", "2×", True, gain=2.0)
    assert Figure(**json.loads(measure.ROWS.read_text())) == Figure("a", "1×", "2×", True, gain=2)


def test_an_interrupt_is_no_broken_section(figures):
    with pytest.raises(BaseExceptionGroup), measure.section("a"):
        raise BaseExceptionGroup("", [KeyboardInterrupt()])
    assert not figures


@pytest.mark.parametrize("argv", [["measure"], ["hoks"], ["--save", "--quick"]])
def test_a_run_that_would_measure_nothing_or_publish_noise_is_refused(argv):
    with pytest.raises(SystemExit, match="2"):
        runner.parse(argv)


def test_every_benchmark_is_listed():
    modules = (ROOT / "benchmarks").glob("*.py")
    found = {path.stem for path in modules if "\nasync def main(" in path.read_text()}
    assert {name.lstrip("_") for name in found} == set(publish.PARTS)


def test_a_comparison_is_judged_on_medians(figures):
    comparison.compare("win", [10, 10, 900], [30, 30, 30], 3)
    comparison.compare("loss", [60, 60, 1], [30, 30, 30], 1.5)
    assert [(it.gain, it.met) for it in figures] == [(3, True), (0.5, False)]


@pytest.mark.parametrize(
    ("late", "met"), [((105, 20), True), ((111, 20), False), ((100, 23), False), ((0, 0), False)]
)
def test_growth_or_a_process_that_is_gone_is_a_miss(figures, late, met):
    endurance.report_growth("a", [(100, 20)] * 50 + [late] * 50)
    assert figures[0].met is met


def test_the_soak_excuses_a_failure_only_beside_a_fault_in_the_same_process():
    calls = Neighbours()
    with calls.call("gemini", False) as earlier, calls.call("codex", False) as elsewhere:
        assert not earlier()
        with calls.call("gemini", True), calls.call("gemini", False) as meanwhile:
            pass
        assert (earlier(), meanwhile(), elsewhere()) == (True, True, False)
    with calls.call("gemini", False) as later:
        assert not later()
    with calls.call("claude", True), calls.call("claude", False) as in_its_own_process:
        assert not in_its_own_process()


@pytest.fixture
def docs(tmp_path):
    for name in (publish.RESULTS, publish.CHART, publish.PAGE, publish.README):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / publish.RESULTS).write_text("{}")
    return tmp_path


def test_losses_and_misses_are_published_beside_wins(docs):
    win, loss = "Claude, repeat call", "Claude, spawn to first answer"
    publish.save("comparison", [Figure("outdated", "1 ms")], docs)
    publish.save("limits", [Figure("fine", "1 MB", "2 MB", True, detail=True)], docs)
    publish.save("jobs", [Figure("large", "3 MB", "2 MB", False, detail=True)], docs)
    compared = [
        Figure(win, "10 ms (9–11)", reference="40 ms", gain=4),
        Figure(loss, "80 ms", "1.5× better", False, reference="20 ms", gain=0.25),
    ]
    publish.save("comparison", compared, docs)

    page = (docs / publish.PAGE).read_text()
    assert f"| {loss} | 80 ms | 20 ms | **4.0× worse** | 1.5× better, **missed** |" in page
    assert "| `jobs` | large | 3 MB | 2 MB, **missed** |" in page
    assert "| fine |" not in page
    assert "outdated" not in page
    assert "Not measured yet: `broker`, `footprint`, " in page
    readme = (docs / publish.README).read_text()
    assert f"| {win} | 10 ms | 40 ms | 4.0× better |\n| {loss} | 80 ms | 20 ms | **4.0×" in readme

    shapes = {
        it.get("fill"): it for it in ElementTree.parse(docs / publish.CHART).iterfind("{*}rect")
    }
    better, worse = shapes[chart.WIN], shapes[chart.LOSS]
    assert better.get("width") == worse.get("width")
    assert float(worse.get("x")) + float(worse.get("width")) == float(better.get("x"))


def test_the_readme_shows_four_windows_with_and_without_the_broker(docs, figures):
    broker.report_windows((400, 500, 7), (560, 600, 10), is_shared=True)
    broker.report_windows((400, 500, 7), (1200, 2000, 28), is_shared=False)
    publish.save("broker", figures, docs)
    readme = (docs / publish.README).read_text()
    assert "one's, with the broker: 1.40× (1.3×, **missed**)\n" in readme
    assert "one's, without the broker: 3.00×\n" in readme
    assert "560 MB against 400 by PSS; 600 against 500 by RSS" in (docs / publish.PAGE).read_text()


def test_a_page_that_lost_a_marker_is_left_alone(docs):
    (docs / publish.README).write_text("<!-- headlines -->\nMy words")
    with pytest.raises(SystemExit, match="/headlines"):
        publish.publish(docs)
    assert (docs / publish.README).read_text() == "<!-- headlines -->\nMy words"


def test_the_docs_hold_the_saved_figures():
    pages = publish.rendered(ROOT)
    stale = [name for name in pages if (ROOT / name).read_text("utf-8") != pages[name]]
    assert not stale, "Run `python -m benchmarks.publish`."
