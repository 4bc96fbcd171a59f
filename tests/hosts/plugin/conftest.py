import pytest

from tests.support.wheel import install_wheel, unpack_wheel


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return unpack_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def commands(world, site):
    """Installs askllm from the wheel. Call it for the command lines that have run."""
    world.env["CODEX_PAIR_IDLE_MS"] = "200"
    log = install_wheel(world, site)
    return lambda: log.read_text().splitlines()
