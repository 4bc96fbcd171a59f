"""`askllm review` and the `review` tool."""

import json
import re

import jsonschema
import pytest
from markdown_it import MarkdownIt

from tests.features.review.scene import SEATS, change, commit, finding, git, payload, script
from tests.mock import say
from tests.support import programs
from tests.support.in_process import run_here
from tests.support.terminal import as_seen, run_on_terminal, unstyled
from tests.support.world import ASKLLM

# The OASIS SARIF technical committee's schema, as Microsoft ships it in @microsoft/jest-sarif.
SARIF_SCHEMA = "sarif/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
TRICKS = (
    "a\x1b[2J\x1b[5;5H\x1b[41m\x9b1A\x1b]8;;x\x07\r\x08\u202e [blink]b[/blink] &#27;[7m"
    " | c \\| `d|e` \\\n\n# f\n---\n![g](http://g.example) <img src=h> @someone\n```\ni"
)


def review(world, *arguments, **more):
    return world.run("review", "-p", SEATS, *arguments, **more)


def script_tricks(world):
    tricky = finding(title=TRICKS, recommendation=TRICKS)
    invented = tricky | {"evidence": TRICKS, "file": TRICKS}
    replies = {"xai": say(payload(tricky, invented, summary=TRICKS)), "ollama": say(TRICKS)}
    script(world, **{vendor: f"{reply}[[drip:3]]" for vendor, reply in replies.items()})


@pytest.mark.parametrize(
    ("ollama", "arguments", "status"),
    [
        ([], [], 0),
        ([], ["--fail-on", "critical"], 0),
        ([], ["--fail-on", "high"], 1),
        ([], ["--fail-on", "low", "--min-confidence", "95"], 0),
        ("[[say:Fine.]]", [], 3),
        ("[[auth]]", ["--fail-on", "high"], 1),
    ],
)
def test_the_exit_status(world, ollama, arguments, status):
    change(world)
    script(world, xai=[finding()], ollama=ollama)
    done = review(world, *arguments)
    assert done.returncode == status
    verdict = "Review complete" if ollama == [] else "Review incomplete"
    assert re.match(f"Compared: .*\n{verdict}", done.stdout)
    assert ("To go on:" in done.stderr) == bool(status)


@pytest.mark.parametrize(
    "arguments", [["--diff", "nowhere"], ["-f", "*.rs"], ["--fail-on", "dire"], ["-p", "gork"]]
)
def test_bad_usage_exits_2_and_calls_no_model(world, arguments):
    change(world)
    done = world.run("review", *arguments)
    assert (done.returncode, done.stdout, world.mock.asked()) == (2, "", [])
    assert arguments[1] in done.stderr


def test_a_piped_patch_is_reviewed_and_the_text_is_plain(world):
    change(world)
    script(world, xai=[finding(line=1)])
    done = review(world, "--diff", "-", stdin=git(world, "diff"))
    assert "shop/orders.py:6 · found by grok@xai-api alone" in done.stdout
    assert "quotation moved from line 1" in done.stdout
    assert "does not make a finding true" in done.stdout
    assert not re.search(r"\x1b| $", done.stdout, re.MULTILINE)


def test_an_empty_patch_points_at_the_pipe(world):
    done = review(world, "--diff", "-", "--json")
    assert json.loads(done.stdout)["status"] == "empty"
    assert "piped patch is empty" in done.stderr


def test_an_empty_review_names_the_base_of_the_branch(world):
    change(world)
    git(world, "branch", "-M", "main")
    git(world, "checkout", "-qb", "fix")
    git(world, "commit", "-qam", "Change")
    done = review(world)
    assert (done.returncode, done.stdout.split("\n")[1][:18]) == (0, "Nothing to review.")
    assert "`--diff main`" in done.stdout
    assert done.stdout.startswith("Compared: fix (")


def test_from_a_subfolder_the_whole_repository_is_reviewed(world):
    change(world, **{"docs/notes.txt": "Notes.\n", "AGENTS.md": "Money is in cents.\n"})
    script(world, xai=[finding()])
    world.project /= "docs"
    assert review(world, "--fail-on", "high").returncode == 1
    assert "Money is in cents." in world.mock.asked("xai")[0].prompt


def test_the_documented_hook_stops_a_commit(world):
    change(world)
    page = (programs.ROOT / "docs/gate.md").read_text()
    hook = re.search(r"```sh\n(#!/bin/sh\n.*?)```", page, re.DOTALL)[1]
    world.write(".git/hooks/pre-commit", hook).chmod(0o755)
    world.script("askllm", f'#!/bin/sh\nexec {" ".join(ASKLLM)} "$@"\n')
    world.env["ASK_LLM_PANEL"] = SEATS
    script(world, xai=[finding()])
    # With -a, git hands the hook an index of its own.
    with pytest.raises(AssertionError, match=r"(?s)SQL injection.*git commit --no-verify"):
        git(world, "commit", "-am", "Speed up")
    script(world)
    world.write("shop/orders.py", "def average(prices):\n    return mean(prices)\n")
    git(world, "commit", "-am", "Speed up")
    assert git(world, "log", "--format=%s").split("\n")[0] == "Speed up"


@pytest.fixture
def validator():
    if not (path := programs.TOOLS / SARIF_SCHEMA).exists():
        programs.skip("the SARIF schema")
    return jsonschema.Draft7Validator(json.loads(path.read_text()))


def applied(text, replacement):
    """By SARIF 2.1.0, 3.30: without columns, a region is whole lines less the last line break."""
    region = replacement["deletedRegion"]
    assert region.keys() == {"startLine", "endLine"}
    lines = re.split(r"(\r?\n)", text)
    before, after = lines[: 2 * region["startLine"] - 2], lines[2 * region["endLine"] - 1 :]
    return "".join([*before, replacement["insertedContent"]["text"], *after])


async def test_a_fix_in_sarif_applies_however_the_lines_end(world, validator):
    old, new = "def f(n):\n    return 1 / n", "def f(n):\n    n = n or 1\n    return 1 / n"
    endings = [(end, rest) for end in ("\n", "\r\n") for rest in ("", "\n", "\nf(0)\n")]
    files = {f"f{number}.py": pair for number, pair in enumerate(endings)}
    for name, (end, rest) in files.items():
        (world.project / name).write_bytes((old + rest).replace("\n", end).encode())
    claim = finding(line=2, evidence="return 1 / n", fix=new.partition("\n")[2])
    script(world, ollama=[claim | {"file": name} for name in files])
    async with world.connect() as llm:
        log = json.loads((await llm.review(providers="ollama", files="*.py")).to_sarif())
    validator.validate(log)
    for result in log["runs"][0]["results"]:
        [change] = result["fixes"][0]["artifactChanges"]
        end, rest = files.pop(name := change["artifactLocation"]["uri"])
        text = (world.project / name).read_bytes().decode()
        assert applied(text, *change["replacements"]) == (new + rest).replace("\n", end)
    assert not files


def test_sarif_passes_its_schema(world, validator):
    def run():
        log = json.loads(review(world, "--format", "sarif", "--fresh").stdout)
        validator.validate(log)
        assert not validator.is_valid(log | {"runs": [log["runs"][0] | {"tool": {}}]})
        return log["runs"][0]

    commit(world, {"a b#é.py": "check(user)\nrun(job)\n"})
    assert run()["results"] == []
    world.write("a b#é.py", "run(job)\n")
    kept = finding(evidence="run(job)", file="a b#é.py", line=9, title=TRICKS)
    removed = kept | {"evidence": "check(user)", "severity": "low"}
    script(world, xai=[kept, removed, finding(file=None, line=None)], ollama="[[auth]]")
    partial = run()
    assert partial["invocations"][0]["executionSuccessful"] is False
    assert [each["level"] for each in partial["results"]] == ["error", "note", "error"]
    places = [each["locations"][0]["physicalLocation"] for each in partial["results"]]
    assert places[0]["artifactLocation"]["uri"] == "a%20b%23%C3%A9.py"
    assert [place.get("region", {}).get("startLine") for place in places] == [1, 1, 1]
    script(world, xai="[[auth]]", ollama="[[auth]]")
    failed = run()
    assert failed["invocations"][0]["executionSuccessful"] is False
    alerts = [[one["partialFingerprints"] for one in r["results"]] for r in (partial, failed)]
    assert alerts[0] == alerts[1]  # so an upload closes none


def test_a_call_that_passes_the_timeout_is_no_pass(world):
    change(world)
    script(world, ollama="[[delay:600]]")
    done = world.run("review", "-p", "ollama", "--timeout", "0.5", "--fail-on", "high", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["passed"]) == (3, "failed", False)
    assert result["seats"][0]["errorKind"] == "timeout"


@pytest.mark.parametrize("columns", [50, 200])
def test_the_view_fits_a_narrow_and_a_wide_terminal(world, columns):
    change(world)
    script(world, ollama=[finding()])
    status, written = run_on_terminal(world, "review", "-p", "ollama", columns=columns)
    screen = as_seen(written)
    assert status == 0
    assert screen.index("Review complete") < screen.index("SQL injection") < screen.index("6 ┃")
    assert max(map(len, screen.splitlines())) <= columns


def test_a_terminal_gets_live_rows_and_highlighted_code(world):
    change(world)
    script(world, xai=say(payload(finding())) + "[[drip:4]]", ollama=say(payload()) + "[[delay:2]]")
    status, screen = run_on_terminal(world, "review", "-p", SEATS)
    live, result = screen.split("Review complete")
    assert status == 0
    assert re.search(r"ollama +\d+\.\ds reading", unstyled(live))
    assert '"severity"' not in live
    assert re.search(r"\x1b\[\d+mreturn\x1b\[0m", result)
    assert '6 ┃     return db.execute(f"SELECT' in unstyled(result)


def test_model_text_cannot_move_the_cursor_or_restyle_the_terminal(world):
    change(world)
    script_tricks(world)
    for form in ("text", "markdown", "json", "sarif"):
        _, screen = run_on_terminal(world, "review", "-p", SEATS, "--format", form)
        for trick in (
            "\x1b[2J",
            "\x1b[5;5H",
            "\x1b[41m",
            "\x1b[5m",
            "\x1b]",
            *"\x9b\x08\u202e\x07",
        ):
            assert trick not in screen
        assert "blink" in screen


def test_model_text_cannot_break_out_of_markdown(world):
    change(world)
    script_tricks(world)
    text = review(world, "--format", "markdown").stdout
    html = MarkdownIt("commonmark").enable("table").render(text)
    tags = re.findall(r"<(\w+)", html)
    assert (tags.count("tr"), tags.count("td"), tags.count("h3")) == (3, 8, 3)
    assert not {"img", "a", "h1", "hr"} & set(tags)
    assert re.search(r"<td>[^\n]*\| c \\\| d\|e[^\n]*someone[^\n]*i</td>", html)
    assert "\x1b" not in text
    assert "<p>Quotations were looked up" in html


async def test_the_tool_gives_the_whole_review_in_each_half(world):
    change(world)
    script(world, xai=[finding()], ollama=[finding(title="Possible SQL injection")])
    async with world.serve() as server:
        result = await server.call("review", providers=SEATS.split(","))
        script(world, xai="[[auth]]")
        failed = await server.call("review", providers=["grok@xai-api"], fresh=True)
    assert not result["isError"]
    assert result.text.split("\n\n")[1] == "## Review complete: 1 finding (1 high)."
    for words in ("Possible SQL injection", "bound parameter", "does not make a finding true"):
        assert words in result.text
        assert words in json.dumps(result.fields)
    assert failed["isError"]
    assert failed.fields["seats"][0]["errorKind"] == "auth"


def test_a_review_that_cannot_start_does_not_pass_for_a_finding(world, monkeypatch):
    monkeypatch.setattr("os.defpath", "")
    done = run_here(world, "review", "--fail-on", "low", PATH="")
    assert (done.returncode, "needs git" in done.stderr) == (3, True)


async def test_the_tool_remembers_and_cannot_post(world):
    change(world)
    script(world, ollama=[finding()])
    async with world.serve() as server:
        first = (await server.call("review", providers=["ollama"])).fields
        again = (await server.call("review", providers=["ollama"], sinceLast=True)).fields
        refused = await server.call("review", post=True)
    (new,), (known,) = first["findings"], again["findings"]
    assert (known["fingerprint"], known["state"]) == (new["fingerprint"], "open")
    assert (again["unchanged"], len(world.mock.asked())) == (["shop/orders.py"], 1)
    assert "no argument `post`" in refused.text
