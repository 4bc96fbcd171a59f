"""`askllm --help`, which is drawn without the library that parses the commands."""

import io
import sys

import pytest
from rich.console import Console

import askllm
from askllm.frontends.cli.app import build_app, overview


@pytest.mark.parametrize("width", [80, 100, 200])
def test_the_overview_is_what_cyclopts_would_print(width):
    screen = io.StringIO()
    console = Console(file=screen, width=width, color_system=None, legacy_windows=False)
    build_app().help_print([], console=console)
    assert overview(width) == screen.getvalue().strip()


@pytest.mark.parametrize(
    ("flag", "said"), [("--help", "Ask one provider."), ("--version", askllm.__version__)]
)
def test_it_loads_no_library_and_no_command(world, flag, said):
    done = world.run_program([sys.executable, "-P", "-X", "importtime", "-m", "askllm", flag])
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert said in done.stdout
    assert "askllm.frontends.cli.app" in loaded
    assert not loaded & {"cyclopts", "rich", "trio", "attrs", "askllm.frontends.cli.options"}
