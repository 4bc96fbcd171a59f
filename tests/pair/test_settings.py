"""The marker's front matter, as people type and save it."""

import re
from pathlib import Path

import platformdirs
import pytest

from askllm import pair
from askllm.core.question import EFFORTS
from askllm.pair.project import Project
from askllm.pair.settings import OPTIONS, PairSettings, read_settings

MARKER = "---\nblockOn: HIGH\ndebounceMs: 500\nmodel: qwen3.8:27b\n---\nCafé prices are cents.\n"
READ = PairSettings(
    names_reviewer=True,
    block_on=True,
    debounce_ms=500,
    model="qwen3.8:27b",
    context="Café prices are cents.",
)


def read(*lines, **environ):
    return read_settings("\n".join(["---", *lines, "---"]).encode(), environ)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n", "\r\r\n"])
def test_however_it_was_saved(encoding, ending):
    assert read_settings(f"\n{MARKER}".replace("\n", ending).encode(encoding), {}) == READ


@pytest.mark.parametrize(
    "line",
    [
        *("blockOn: high", 'blockOn: "HIGH"', "blockOn: 'High' # note", "blockOn: HIGH # note"),
        *("  blockOn :\tHIGH", "blockon:HIGH", "block_on: “HIGH”", '"blockOn":\u00a0HIGH'),
    ],
)
def test_the_gate_is_on_however_it_is_typed(line):
    assert read("# a comment", line) == PairSettings(block_on=True)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("blockOn: HGIH", "`blockOn` is 'HGIH', and is ignored: write HIGH or off"),
        ("debounceMs: 15s", "`debounceMs` is '15s'"),
        ("debounceMs: 1,500", "`debounceMs` is '1,500'"),
        ("timeoutMs: 0", "`timeoutMs` is '0'"),
        ("maxFileBytes: nan", "`maxFileBytes` is 'nan'"),
        ("model: --help", "`model` is '--help'"),
        ("blokOn: HIGH", "'blokOn' is no setting; the nearest is `blockOn`"),
        ("blockOn = HIGH", "is not `key: value`"),
    ],
)
def test_a_bad_line_is_named_and_changes_nothing(line, named):
    settings = read(line)
    (warning,) = settings.warnings
    assert named in warning
    assert "line 2" in warning
    assert settings._replace(warnings=()) == PairSettings()


def test_a_key_beats_its_variable_unless_it_is_bad():
    assert read("debounceMs: 1", ASK_CODEX_DEBOUNCE_MS="2").debounce_ms == 1
    assert read("debounceMs: x", ASK_CODEX_DEBOUNCE_MS="2").debounce_ms == 2
    assert "ASK_CODEX_DEBOUNCE_MS is '-2'" in read(ASK_CODEX_DEBOUNCE_MS="-2").warnings[0]


def test_of_a_repeated_key_the_last_applies_and_an_empty_one_does_not_count():
    settings = read("debounceMs: 1", "debounceMs: 2", "debounceMs:")
    (warning,) = settings.warnings
    assert (settings.debounce_ms, "line 3: `debounceMs` is set again" in warning) == (2, True)


def test_without_a_closing_line_all_is_body():
    settings = read_settings(b"---\nblockOn: HIGH\nRules.", {})
    assert (settings.block_on, settings.context) == (False, "---\nblockOn: HIGH\nRules.")
    assert "no closing" in settings.warnings[0]


def test_a_code_fence_around_it_is_no_part_of_it():
    assert read_settings(f"```markdown\n{MARKER}```\n".encode(), {}) == READ
    assert read_settings(b"```\nmake test\n```", {}).context == "```\nmake test\n```"


@pytest.mark.parametrize("top", ["# Shop\n---", "Here it is:\n"])
def test_a_setting_outside_front_matter_is_named(top):
    marker = f"{top}\nreviewer: ollama\n---\nModel: one table a tenant.\nOwner: billing"
    (warning,) = read_settings(marker.encode(), {}).warnings
    assert "line 3: `reviewer` is ignored: put it between two `---` lines" in warning


@pytest.mark.parametrize("effort", EFFORTS)
def test_every_effort_is_taken(effort):
    assert read(f"reasoningEffort: {effort.upper()}").reasoning_effort == effort


def test_each_commented_setting_of_the_template_is_valid():
    template = Path(pair.__file__).with_name("template.md").read_text()
    settings = read_settings(re.sub(r"(?m)^# (?=\w+:)", "", template).encode(), {})
    assert (settings.block_on, settings.warnings) == (True, ())


def test_every_variable_has_a_meaning_for_the_reference():
    assert {option.variable for option in OPTIONS if not option.meaning} == {""}


@pytest.mark.parametrize("xdg", ["", "/elsewhere"])
def test_the_users_folder_is_where_platformdirs_has_it(monkeypatch, tmp_path, xdg):
    environ = {"HOME": str(tmp_path), "XDG_STATE_HOME": xdg}
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    usual = platformdirs.user_state_path("askllm", appauthor=False)
    assert Project(tmp_path, environ).user_folder == usual / "pair"
