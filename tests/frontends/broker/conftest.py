import pytest

from tests.frontends.broker.support import Brokers


@pytest.fixture
def brokers(world):
    """The real codex, with the broker switched on."""
    world.install("codex")
    world.env["ASK_CODEX_BROKER"] = "1"
    brokers = Brokers(world)
    yield brokers
    brokers.terminate()


@pytest.fixture
def natively(world):
    """Codex keeps its own tools, and starts in the project."""
    world.env["ASK_LLM_BROWSE"] = "native"
