import gc
import importlib.util
import os
import sys
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from tests.github import GitHub
from tests.mock import MockModels
from tests.support import programs, quick, real_ollama
from tests.support.forked import ForkServer
from tests.support.isolation import isolate
from tests.support.world import World

pytest_plugins = ["tests.support.endpoints"]

LOOPBACK_ONLY = pytest.StashKey[bool]()

# The same examples every time, and no verdict on speed. `make fuzz` takes the second profile.
_PATIENT = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, database=None, **_PATIENT)
settings.register_profile("fuzz", derandomize=False, max_examples=5000, print_blob=True, **_PATIENT)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=20)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the in-process tests")
    parser.addoption("--broker", action="store_true", help="every `world.serve` through a broker")


def pytest_configure(config):
    if config.getoption("quick"):
        quick.turn_on()
        settings.load_profile("quick")
    sys.dont_write_bytecode = False  # or each run compiles askllm and every test again
    if not hasattr(config, "workerinput"):  # xdist's workers inherit it
        config.stash[LOOPBACK_ONLY] = isolate()


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through every module and test


def pytest_report_header(config):
    sealed = config.stash.get(LOOPBACK_ONLY, False)
    return f"network: {'loopback only' if sealed else 'open (no namespace is allowed here)'}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = _reason(call.excinfo.value)
        report.longrepr = (*report.longrepr[:2], reason)
        if os.environ.get("CI") == "true" and not quick.is_on:
            report.outcome = "failed"
            report.longrepr = f"CI must have everything that the tests need. {reason}"
    return report


def _reason(skip):
    """pytest-trio raises a skip from inside a nursery again, without its reason."""
    if isinstance(skip, BaseExceptionGroup):
        return _reason(skip.exceptions[0])
    return _reason(skip.__context__) if skip.__context__ and not skip.msg else skip.msg


def pytest_terminal_summary(terminalreporter):
    skips = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[-1] for report in skips)
    if reasons:
        terminalreporter.section("groups that were skipped, and how to get each")
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:5}  {reason}")


@pytest.fixture
def mock():
    with MockModels() as server:
        yield server


@pytest.fixture
def github():
    """Fails any test whose calls do not fit GitHub's description of its API."""
    with GitHub() as server:
        yield server


@pytest.fixture(scope="session")
def forks():
    with ForkServer() as server:
        yield server


@pytest.fixture
def world(tmp_path, mock, forks, pytestconfig):
    """Fails any test that leaves a process behind."""
    world = World(tmp_path, mock, forks)
    world.serves_through_broker = pytestconfig.getoption("broker")
    yield world
    assert world.end_leftovers() == []


@pytest.fixture(scope="session")
def ollama_server(tmp_path_factory):
    """The variables that point askllm at a real Ollama server and its model."""
    ollama = programs.need("ollama")
    if not real_ollama.IMPORTED.exists():
        programs.skip("Ollama")
    with real_ollama.serving(ollama, tmp_path_factory.mktemp("ollama")) as env:
        yield {"OLLAMA_HOST": env["OLLAMA_HOST"], "ASK_OLLAMA_MODEL": real_ollama.MODEL}


@pytest.fixture
def local_model():
    quick.leave(quick.REAL_PROGRAMS)
    if not importlib.util.find_spec("mistralrs"):
        programs.skip("the embedded engine")
    if not (programs.MODEL / "complete").exists():
        programs.skip("the embedded model")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # many tests wait for a time limit to pass
