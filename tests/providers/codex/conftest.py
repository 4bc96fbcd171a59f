import pytest

from tests.providers.codex.support import WAYS, choose


@pytest.fixture
def warm(world, monkeypatch):
    """The real codex, warm from its first call."""
    world.install("codex")
    choose("warm", world, monkeypatch)


@pytest.fixture(params=WAYS)
def way(request, world, monkeypatch):
    world.install("codex")
    return choose(request.param, world, monkeypatch)


@pytest.fixture
def natively(world):
    """Codex keeps its own tools, and starts in the project."""
    world.env["ASK_LLM_BROWSE"] = "native"
