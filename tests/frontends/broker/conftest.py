import pytest

from tests.frontends.broker.support import Brokers


@pytest.fixture
def brokers(world):
    """The world's callers start a broker on demand. Whichever runs is stopped afterwards."""
    world.env["ASK_LLM_BROKER"] = "1"
    brokers = Brokers(world)
    yield brokers
    brokers.terminate()


@pytest.fixture
def natively(world):
    """A CLI keeps its own tools, and starts in the project."""
    world.env["ASK_LLM_BROWSE"] = "native"
