import pytest

from tests.frontends.broker.support import Brokers
from tests.mock.vendors import Vendors
from tests.support.logins import install_as_users_do


@pytest.fixture
def vendors(world):
    """OpenAI and Anthropic, with their CLIs installed. `mock` then plays a company's gateway."""
    with Vendors(world.home) as vendors:
        install_as_users_do(world, vendors)
        world.env["ASK_LLM_WARM"] = "off"
        yield vendors
        Brokers(world).terminate()
