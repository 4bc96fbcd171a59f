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
