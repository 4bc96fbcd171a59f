"""Fixtures for a user's config.toml, and for an endpoint that it adds."""

import pytest

from tests.mock.gateway import Gateway


@pytest.fixture
def gateway():
    with Gateway() as server:
        yield server


@pytest.fixture
def configure(world):
    """Writes the user's config.toml, in the usual place."""
    world.env["XDG_CONFIG_HOME"] = str(world.home / "config")
    return lambda content: world.write(world.home / "config/askllm/config.toml", content)


@pytest.fixture
def team(world, gateway, configure):
    """Adds the gateway as provider `team`. Call it to add lines to that table."""

    def write(more="", url=f"{gateway.url}/v1"):
        table = f'[providers.team]\nbase_url = "{url}"\nmodel = "big"\napi_key_env = "TEAM_KEY"\n'
        return configure(table + more)

    world.env["TEAM_KEY"] = "made-up-team-key"
    write()
    return write
